"""Bound the requests in flight, since each takes a connection and so an open file."""

import asyncio
import sys

from informers.client.call import Call
from informers.objects import ResourceType

_LARGEST_POOL = 100
_REVIEW_GROUPS = ("authentication.k8s.io", "authorization.k8s.io")


def open_file_limit() -> int:
    """How many files and sockets this process may have open at once."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if soft == resource.RLIM_INFINITY else soft


def pool_size() -> int:
    """How many requests one cluster may have in flight, apart from watches and Leases."""
    return max(2, min(_LARGEST_POOL, open_file_limit() // 4))


class RequestPool:
    """Reads never wait behind writes, as a write may be waiting for our webhook, which reads."""

    def __init__(self) -> None:
        each = pool_size() // 2
        self._reads, self._writes = asyncio.Semaphore(each), asyncio.Semaphore(each)

    def turn_for(self, call: Call) -> asyncio.Semaphore:
        is_review = isinstance(call.target, ResourceType) and call.target.group in _REVIEW_GROUPS
        return self._writes if call.is_write and not is_review else self._reads
