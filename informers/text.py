"""Show text that came from outside."""


def printable(text: str) -> str:
    """`text` with each unprintable character, line feeds included, spelled as Python escapes it.

    What an object says can then neither move a terminal's cursor nor forge a log line. All other
    characters are kept, in any script, and nothing is shortened.
    """
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def shorten(text: str, longest: int) -> str:
    """Cut out the middle, as a message names its subject first and its cause last."""
    if len(text) <= longest:
        return text
    head = (longest - 3) // 2
    return f"{text[:head]}...{text[len(text) - (longest - 3 - head) :]}"
