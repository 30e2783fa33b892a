"""Python names for the names found in OpenAPI schemas."""

import keyword
import re
from collections.abc import Container

_WORD = re.compile(
    r"""
      [Oo]penAPI | OAuth\d* | IPv\d | QoS    # single words, whatever their capitals suggest
    | [A-Z]{2,}s(?![a-z])                   # the plural of an acronym: IPs, URLs
    | [A-Z]+\d*(?![a-z])                    # an acronym, up to the next word: TLS in TLSVerify
    | [A-Z]?[a-z\d]+
    """,
    re.VERBOSE | re.ASCII,
)

# In a class body these would hide a name that later annotations need, or upset linters.
_RESERVED = frozenset({"bool", "field", "float", "int", "l", "self", "str"})


def snake_case(wire_name: str) -> str:
    """`podIP` -> `pod_ip`, `clusterIPs` -> `cluster_ips`. Anything but ASCII words is dropped."""
    return "_".join(word.lower() for word in _WORD.findall(wire_name))


def attribute_name(wire_name: str, taken: Container[str]) -> str:
    """A valid attribute name for a property, different from all in `taken`."""
    name = snake_case(wire_name) or "unnamed"
    if name[0].isdigit():
        name = f"n{name}"
    if keyword.iskeyword(name) or name in _RESERVED or name in taken:
        name += "_"
    return unique(name, taken)


def is_plain(name: str, wire_name: str) -> bool:
    """Whether camel-casing `name` gives `wire_name`, so that it need not be spelled out."""
    first, *rest = name.split("_")
    return all(word.isalpha() for word in rest) and (
        first + "".join(word.capitalize() for word in rest) == wire_name
    )


def pascal_case(text: str) -> str:
    """`backendRef` -> `BackendRef`. Anything but ASCII words is dropped."""
    return "".join(word[0].upper() + word[1:] for word in re.findall(r"[A-Za-z0-9]+", text))


def singular(word: str) -> str:
    """A name for one item of the list called `word`."""
    for ending, replacement in (("ies", "y"), ("sses", "ss"), ("ches", "ch"), ("xes", "x")):
        if word.endswith(ending):
            return word.removesuffix(ending) + replacement
    return word if word.endswith(("ss", "us", "is")) else word.removesuffix("s")


def unique(name: str, taken: Container[str]) -> str:
    """`name`, with the lowest number appended that keeps it out of `taken`."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}{number}"
    return candidate
