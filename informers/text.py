"""Show text that came from outside."""


def printable(text: str) -> str:
    """`text` with each unprintable character, line feeds included, spelled as Python escapes it.

    What an object says can then neither move a terminal's cursor nor forge a log line. All other
    characters are kept, in any script, and nothing is shortened.
    """
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
