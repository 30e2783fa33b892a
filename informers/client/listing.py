"""Read a collection page by page."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

from informers.client.call import Call
from informers.client.codec import Codec, Page, read_page
from informers.client.errors import ProtocolError

PAGE_SIZE = 500


def list_call(codec: Codec, namespace: str, labels: str, fields: str) -> Call:
    """Names no resource version, so that the answer is never older than what we have seen."""
    selectors = {"labelSelector": labels, "fieldSelector": fields}
    return Call(
        "list",
        codec.kind,
        namespace if codec.kind.namespaced else "",
        query={name: value for name, value in selectors.items() if value},
        accept=codec.accept_list,
    )


async def pages(
    request: Callable[[Call], Awaitable[bytes]], call: Call, size: int = PAGE_SIZE
) -> AsyncIterator[Page]:
    """The pages of one snapshot. Raises `Expired` if the server drops it half way."""
    query = {**call.query, "limit": str(size)}
    seen = set()
    while True:
        page = read_page(await request(replace(call, query=query)))
        yield page
        if not (token := page.metadata.more):
            return
        if token in seen:
            raise ProtocolError(f"cannot {call}: the server repeats the same page")
        seen.add(token)
        query = {**query, "continue": token}
