"""The `/debug/` routes, and who may ask for them."""

import base64
import hashlib
import ipaddress
import re
from importlib.resources import files

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from informers.debug.debugger import Debugger
from informers.debug.shapes import Refusal
from informers.debug.troubles import Filter
from informers.objects import Key

_LONGEST_KEY = 1000
_PAGE_FILES = ("page.html", "page.css", "elements.js", "overview.js", "keys.js", "page.js")
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_RELAYED = ("Forwarded", "X-Forwarded-For", "X-Real-IP")
_HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<other>[^:]+))(?::\d+)?")


def debug_routes(debugger: Debugger, *, is_open: bool) -> dict[str, Handler]:
    async def to_page(request: web.Request) -> web.Response:
        return web.Response(status=302, headers={"Location": "debug/"})

    async def page(request: web.Request) -> web.Response:
        return _page()

    async def state(request: web.Request) -> web.Response:
        address = request.get_extra_info("sockname")
        return _json(debugger.overview(port=address[1] if address else None))

    async def attention(request: web.Request) -> web.Response:
        offset = request.query.get("offset") or "0"
        if not re.fullmatch("[0-9]{1,9}", offset):
            return _error(400, "the offset is a whole number")
        wanted = Filter(*(request.query.get(name, "") for name in Filter._fields))
        return _json(debugger.listing(wanted, int(offset)))

    async def find(request: web.Request) -> web.Response:
        return _json(debugger.matches(request.query.get("text", "")))

    async def explain(request: web.Request) -> web.Response:
        name, key = request.query.get("controller", ""), request.query.get("key", "")
        if not name or not 0 < len(key) <= _LONGEST_KEY:
            return _error(400, f"give a controller, and a key of 1 to {_LONGEST_KEY} characters")
        if name not in debugger.inspectors:
            names = ", ".join(debugger.inspectors) or "none"
            return _error(404, f"there is no controller {name[:80]!r}: this manager runs {names}")
        return _json(debugger.explain(name, Key.parse(key)))

    routes: dict[str, Handler] = {
        "/debug": to_page,
        "/debug/": page,
        "/debug/state": state,
        "/debug/explain": explain,
        "/debug/attention": attention,
        "/debug/find": find,
    }
    return routes if is_open else {path: _guarded(handler) for path, handler in routes.items()}


def _guarded(handler: Handler) -> Handler:
    async def answer(request: web.Request) -> web.StreamResponse:
        if _is_local(request):
            return await handler(request)
        return _error(
            403,
            "the debug routes answer only on localhost: use `kubectl port-forward`, "
            "or start the manager with --open-debug",
        )

    return answer


def _is_local(request: web.Request) -> bool:
    """A web page can have its own name resolve to 127.0.0.1, but cannot change its Host header."""
    host = _HOST.fullmatch(request.headers.get("Host", "").lower())
    name = host["six"] or host["other"] if host else ""
    relayed = any(header in request.headers for header in _RELAYED)
    local_name = name == "localhost" or _is_loopback(name)
    return _is_loopback(request.remote or "") and local_name and not relayed


def _is_loopback(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _page() -> web.Response:
    """One document, whose policy lets nothing run or load but its own script and style."""
    folder = files(__package__) / "page"
    html, style, *scripts = ((folder / name).read_text(encoding="utf-8") for name in _PAGE_FILES)
    script = "\n".join(scripts)
    html = html.replace("<style></style>", f"<style>{style}</style>")
    html = html.replace("<script></script>", f"<script>{script}</script>")
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    )
    headers = {**_HEADERS, "Content-Security-Policy": policy}
    return web.Response(text=html, content_type="text/html", headers=headers)


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _error(status: int, message: str) -> web.Response:
    return _json(Refusal(message), status)


def _json(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json", headers=_HEADERS)
