"""Compare resource versions of one kind."""


def is_older(version: str, other: str) -> bool:
    """False also where the two cannot be ordered, so that a strange version never blocks."""
    return (
        (len(version), version) < (len(other), other) and _is_number(version) and _is_number(other)
    )


def _is_number(version: str) -> bool:
    return version.isascii() and version.isdecimal() and not version.startswith("0")
