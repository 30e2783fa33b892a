"""A whole operator: each WebApp becomes a Deployment and a Service."""

from .controller import setup
from .resources import WebApp, WebAppSpec

__all__ = ["WebApp", "WebAppSpec", "setup"]
