"""Reach an API server the way kubectl does: configuration, credentials, TLS and proxies."""

from informers.client.access.credentials import CredentialError
from informers.client.access.session import Session
from informers.client.access.sources import open_session
from informers.client.access.transport import NETWORK_ERRORS

__all__ = ["NETWORK_ERRORS", "CredentialError", "Session", "open_session"]
