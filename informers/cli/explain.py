"""`informers explain`: why a key ran, and why it is stuck."""

from collections.abc import Iterator

import aiohttp
import click
import msgspec
from yarl import URL

from informers.cli.commands import async_command
from informers.debug.describing import duration
from informers.debug.shapes import Explanation, Pass, Refusal
from informers.errors import InformersError, UsageError
from informers.text import printable

_TIMEOUT = 10
_LARGEST_ANSWER = 2**20
_COLOURS = {
    "success": "green", "idle": "green", "scheduled": "green", "running": "blue", "queued": "blue",
    "error": "red", "terminal": "red", "backing_off": "red", "set_aside": "red",
}  # fmt: skip


@click.command()
@click.argument("controller")
@click.argument("key")
@click.option(
    "--url", required=True, envvar="INFORMERS_URL", show_envvar=True, help="The manager's --listen."
)
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@async_command
async def explain(controller: str, key: str, url: str, output: str) -> None:
    """Tell why CONTROLLER reconciled KEY (NAMESPACE/NAME, or NAME), and why it is stuck.

    For a manager in a Pod, use `kubectl port-forward` first.
    """
    found = await _fetch_explanation(_base_url(url), controller, key)
    if output == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(found)))
    else:
        click.echo("\n".join(_report(found)))


def _base_url(text: str) -> URL:
    """Takes what was given to `--listen`, or the address of the page."""
    full = text if "://" in text else f"http://{'127.0.0.1' * text.startswith(':')}{text}"
    try:
        url = URL(full)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise UsageError("--url takes an address such as http://127.0.0.1:8080")
    url = url.with_host("127.0.0.1") if url.host in ("0.0.0.0", "::") else url
    return url.with_path(url.path.rstrip("/").removesuffix("/debug"))


async def _fetch_explanation(base: URL, controller: str, key: str) -> Explanation:
    url = (base / "debug/explain").with_query(controller=controller, key=key)
    shown, body = base.with_user(None), b""
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=_TIMEOUT)) as session,
            session.get(url, allow_redirects=False) as response,
        ):
            while len(body) <= _LARGEST_ANSWER and (chunk := await response.content.readany()):
                body += chunk
    except TimeoutError:
        raise InformersError(
            f"{shown} did not answer in {_TIMEOUT} s: "
            "if its event loop is blocked, its log says where"
        ) from None
    except aiohttp.ClientError:
        raise InformersError(
            f"cannot reach a manager at {shown}: start it with --listen, "
            "and for one in a Pod use `kubectl port-forward`"
        ) from None
    try:
        if response.status == 200:
            return msgspec.json.decode(body, type=Explanation)
        problem = printable(msgspec.json.decode(body, type=Refusal).error[:2000])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        problem = f"{shown} does not answer as a manager does (HTTP {response.status})"
    raise InformersError(problem)


def _report(found: Explanation) -> Iterator[str]:
    title = click.style(printable(f"{found.controller} {found.key}"), bold=True)
    yield f"{title}: {_coloured(found.state)}"
    yield printable(found.summary)
    if found.hot_loop:
        yield f"{click.style('Hot loop:', fg='red', bold=True)} {printable(found.hot_loop)}"
    if found.next_triggers:
        yield printable(f"Next run because: {'; '.join(found.next_triggers)}")
    if found.awaiting:
        yield from ("", "Awaiting, innermost last:")
        for frame in found.awaiting:
            yield printable(f"  {frame}")
            yield click.style(printable(f"    {frame.code}"), dim=True)
    if reconciles := [*filter(None, [found.running]), *found.history]:
        yield from ("", f"Reconciles, newest first ({len(reconciles)} of {found.attempts}):")
        for each in reconciles:
            yield from _reconcile_lines(each)


def _reconcile_lines(each: Pass) -> Iterator[str]:
    timing = f"{duration(each.started_ago)} ago, for {duration(each.duration_seconds)}"
    tag = click.style(printable(f"  id {each.reconcile_id}"), dim=True) if each.reconcile_id else ""
    yield f"  {_coloured(each.result)}, {timing}{tag}"
    for label, values in (
        ("because", each.triggers),
        ("wrote", each.writes),
        ("raised", [each.error] if each.error else []),
        ("at", [str(each.raised_at)] if each.raised_at else []),
    ):
        yield from (f"    {label:<8}{printable(value)}" for value in values)


def _coloured(word: str) -> str:
    return click.style(printable(word.replace("_", " ")), fg=_COLOURS.get(word, "yellow"))
