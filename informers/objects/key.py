"""The name of an object, as caches and queues know it, and Kubernetes' rule for names."""

import re
from collections.abc import Iterator

import msgspec

DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


class Key(msgspec.Struct, frozen=True, order=True, cache_hash=True, gc=False):
    """A namespace and a name. The namespace of a cluster-scoped object is empty."""

    namespace: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "Key":
        """Read `namespace/name` or `name`, as `str(key)` writes them."""
        namespace, _, name = text.rpartition("/")
        return cls(namespace, name)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def __iter__(self) -> Iterator[str]:
        return iter((self.namespace, self.name))


def is_dns_label(text: str) -> bool:
    """Whether `text` can name a namespace or a container.

    That is 1 to 63 lower-case letters, digits and dashes, with no dash at either end.
    """
    return re.fullmatch(DNS_LABEL, text) is not None
