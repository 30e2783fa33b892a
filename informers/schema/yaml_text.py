"""Write YAML that kubectl reads back as the same values."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import yaml


class _Dumper(yaml.SafeDumper):
    """Also quotes the text that only Go's YAML would read as a number or a boolean."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"([yYnN]|[-+]?[0-9_.]+([eE][-+]?[0-9]+)?|[-+]?0o[0-7]+)$"),
    list("yYnN-+.0123456789"),
)


def dump_documents(documents: Iterable[Any], quoted: Collection[str] = ()) -> str:
    """A string that holds any of `quoted` is written in double quotes."""

    class Dumper(_Dumper):
        def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> Any:
            needs_quotes = any(each in value for each in quoted)
            return super().represent_scalar(tag, value, '"' if needs_quotes else style)

    return yaml.dump_all(documents, Dumper=Dumper, sort_keys=False, width=2**30)
