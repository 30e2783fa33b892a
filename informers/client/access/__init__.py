"""Reach an API server the way kubectl does: configuration, credentials, TLS and proxies."""

from informers.client.access.credentials import CredentialError
from informers.client.access.session import Session
from informers.client.access.sources import open_session

__all__ = ["CredentialError", "Session", "open_session"]
