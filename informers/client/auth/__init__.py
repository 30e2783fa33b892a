"""Reach an API server the way kubectl does: configuration, credentials, TLS and proxies."""

from informers.client.auth.credentials import CredentialError
from informers.client.auth.http_session import NETWORK_ERRORS
from informers.client.auth.session import Session
from informers.client.auth.sources import open_session

__all__ = ["NETWORK_ERRORS", "CredentialError", "Session", "open_session"]
