"""Parsers for the values of flags. click shows their `ValueError` beside the flag's name."""

import re
from urllib.parse import urlsplit

from informers import Key


def host_and_port(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and port.isdecimal() and 0 < int(port) < 65536):
        raise ValueError("write HOST:PORT, or :PORT for every address")
    return host.removeprefix("[").removesuffix("]"), int(port)


def https_url(text: str) -> str:
    url = urlsplit(text)
    if url.scheme != "https" or not url.hostname or url.port == 0 or "@" in url.netloc:
        raise ValueError("write https://HOST:PORT")
    return text


def gateway_key(text: str) -> Key:
    if not re.fullmatch(r"[a-z0-9][-a-z0-9]*/[a-z0-9][-a-z0-9.]*", text):
        raise ValueError("write NAMESPACE/NAME, in lower case")
    return Key.parse(text)
