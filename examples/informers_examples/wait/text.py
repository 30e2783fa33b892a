"""Make text from the cluster safe for a terminal or a CI log."""

from informers.cli import printable

_LONGEST = 700


def one_line(text: str) -> str:
    """Control characters are spelled out. A long text keeps its end too, where a log's gist is."""
    text = " ".join(text.split())
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]} ... {text[-_LONGEST // 2 :]}"
    return printable(text)
