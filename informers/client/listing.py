"""Read a collection page by page."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

from informers.client.call import Call
from informers.client.codec import Codec, Page, read_page
from informers.client.errors import Expired, ProtocolError
from informers.tasks import Backoff

PAGE_SIZE = 500


def list_call(codec: Codec, namespace: str, labels: str, fields: str) -> Call:
    """A list with no resource version, so that it is never older than what we have seen."""
    selectors = {"labelSelector": labels, "fieldSelector": fields}
    return Call(
        "list",
        codec.kind,
        namespace if codec.kind.namespaced else "",
        query={name: value for name, value in selectors.items() if value},
        accept=codec.accept_list,
    )


async def pages(
    request: Callable[[Call], Awaitable[bytes]], call: Call
) -> AsyncIterator[Page | None]:
    """The pages of a list. None means that the `continue` token expired and the list restarts.

    The caller must then discard the earlier pages. After a second expiry, the list is not paged.
    """
    backoff = Backoff()
    for paging in ({"limit": str(PAGE_SIZE)}, {"limit": str(PAGE_SIZE)}, {}):
        query, tokens = {**call.query, **paging}, set[str]()
        try:
            while True:
                page = read_page(await request(replace(call, query=query)))
                yield page
                if not (token := page.metadata.more):
                    return
                if token in tokens:
                    raise ProtocolError(f"cannot {call}: the server repeats the same page")
                tokens.add(token)
                query = {**query, "continue": token}
        except Expired:
            if not (tokens and paging):
                raise
        yield None
        await asyncio.sleep(backoff.next())
