"""Write YAML that kubectl reads back as the same values."""

import re
from collections.abc import Collection, Iterable
from typing import Any

# Only Go's YAML reads such text as a number or a boolean.
_PLAIN_IN_GO = re.compile(r"([yYnN]|[-+]?[0-9_.]+([eE][-+]?[0-9]+)?|[-+]?0o[0-7]+)$")


def dump_documents(documents: Iterable[Any], quoted: Collection[str] = ()) -> str:
    """JSON values as YAML documents that kubectl reads back unchanged.

    A string that holds any of `quoted` is written in double quotes.
    """
    import yaml  # a Pod starts without PyYAML

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

        def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> Any:
            needs_quotes = any(each in value for each in quoted)
            return super().represent_scalar(tag, value, '"' if needs_quotes else style)

    Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _PLAIN_IN_GO, list("yYnN-+.0123456789"))
    return yaml.dump_all(documents, Dumper=Dumper, sort_keys=False, width=2**30)
