"""How a conversion says what it could not carry over."""

from collections.abc import Callable
from typing import Any

Object = dict[str, Any]
Say = Callable[[str], None]
"""Takes one remark about the object at hand. A remark names fields, and never quotes a secret."""


class NoEquivalent(Exception):
    """The whole object is left out, for this reason."""
