"""Make Python's regular expressions match whatever the API server's do."""

import re

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)  # an escape or a [set]
_FLAGS = re.compile(r"(?:\(\?[ims]+\))*")
_GO_SPACES = r"\t\n\f\r "


def also_as_go_reads(pattern: str) -> str:
    r"""A pattern that matches what `pattern` matches in either Python or Go.

    In Go, `\s`, `\w` and `\d` cover only ASCII. Their opposites therefore match more than in
    Python: the server passes a no-break space as `\S`.
    """
    if not any(map(_matches_more_in_go, _TOKEN.findall(pattern))):
        return pattern
    body = _FLAGS.sub("", pattern, count=1)
    flags = pattern.removesuffix(body)
    in_go = f"(?a:{_TOKEN.sub(_with_go_spaces, body)})"
    try:
        return re.compile(f"{flags}{body}|{in_go}").pattern
    except re.error:  # the pattern names a group, and a name cannot appear twice
        return flags + in_go


def _matches_more_in_go(token: str) -> bool:
    escapes = set(re.findall(r"\\(.)", token))
    return bool(escapes & set("swd" if token.startswith("[^") else "SWDbB"))


def _with_go_spaces(match: re.Match[str]) -> str:
    """Even among ASCII characters, only Python counts the vertical tab as a space."""
    token = match[0]
    if token.startswith("[^"):
        return re.sub(r"\\.", lambda each: _GO_SPACES if each[0] == r"\s" else each[0], token)
    return f"[^{_GO_SPACES}]" if token == r"\S" else token
