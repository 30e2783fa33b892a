"""A Gateway API controller that drives nginx."""

from .control.declare import setup

__all__ = ["setup"]
