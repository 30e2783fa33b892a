"""A Gateway API controller that drives nginx."""

from .control.declare import setup
from .control.settings import Settings

__all__ = ["Settings", "setup"]
