"""`informers explain`: what needs attention, why a key ran, and why it is stuck."""

import contextlib
from dataclasses import dataclass
from typing import TypeVar

import aiohttp
import click
import msgspec
from yarl import URL

from informers.cli.commands import async_command
from informers.cli.explaining import attention_report, caveats, key_report
from informers.cli.forwarding import forwarded, holders
from informers.cli.options import ClusterOptions, namespace_options
from informers.cluster import Cluster
from informers.debug.shapes import Explanation, Listing, Overview, Refusal
from informers.errors import InformersError, UsageError
from informers.objects import Key
from informers.text import printable

T = TypeVar("T")
_TIMEOUT = 10
_LARGEST_ANSWER = 16 * 2**20


@dataclass
class _AtUrl:
    base: URL

    async def get(self, route: str, shape: type[T], **query: str) -> T:
        url = (self.base / "debug" / route).with_query(query)
        return await _fetch(url, str(self.base.with_user(None)), shape)


@dataclass
class _InPod:
    cluster: Cluster
    pod: Key
    port: int | None

    async def get(self, route: str, shape: type[T], **query: str) -> T:
        async with forwarded(self.cluster, self.pod, self.port) as base:
            url = (base / "debug" / route).with_query(query)
            return await _fetch(url, f"the Pod {self.pod}", shape)


@click.command()
@click.argument("controller", required=False)
@click.argument("key", required=False)
@click.option("--url", envvar="INFORMERS_URL", show_envvar=True, help="The manager's --listen.")
@click.option("--pod", metavar="[NAMESPACE/]NAME", help="Ask the manager in this Pod.")
@click.option("--lease", metavar="[NAMESPACE/]NAME", help="Ask the Pods that hold this Lease.")
@click.option(
    "--port", type=click.IntRange(1, 65535), help="In the Pod; by default the one named metrics."
)
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@namespace_options
@async_command
async def explain(
    target: ClusterOptions,
    controller: str | None,
    key: str | None,
    url: str | None,
    pod: str | None,
    lease: str | None,
    port: int | None,
    output: str,
) -> None:
    """Tell why CONTROLLER reconciled KEY (NAMESPACE/NAME, or NAME), and why it is stuck.

    With no KEY, list what needs attention.
    """
    if (pod and lease) or not (url or pod or lease):
        raise click.UsageError("give one of --url, --pod and --lease")
    async with contextlib.AsyncExitStack() as stack:
        replicas: list[_AtUrl | _InPod]
        if named := pod or lease:
            cluster = await stack.enter_async_context(target.connect())
            namespace, _, name = named.rpartition("/")
            found = Key(namespace or target.namespace or cluster.namespace, name)
            asked = Key.parse(key) if key else None
            pods = [found] if pod else await holders(cluster, found, asked)
            replicas = [_InPod(cluster, each, port) for each in pods]
        else:
            replicas = [_AtUrl(_base_url(url or ""))]
        if controller and key is not None:
            await _explain_key(replicas, controller, key, output)
        else:
            for replica in replicas:
                await _list_troubles(replica, controller or "", output)


async def _explain_key(
    replicas: list[_AtUrl | _InPod], controller: str, key: str, output: str
) -> None:
    for replica in replicas:
        found = await replica.get("explain", Explanation, controller=controller, key=key)
        if found.state != "other_replica":
            break
    _warn(await replica.get("state", Overview))
    click.echo(_as_json(found) if output == "json" else "\n".join(key_report(found)))


async def _list_troubles(replica: _AtUrl | _InPod, controller: str, output: str) -> None:
    state = await replica.get("state", Overview)
    if controller not in ("", *(names := [each.name for each in state.controllers])):
        runs = printable(", ".join(names) or "none")
        raise InformersError(f"there is no controller {controller!r}: this manager runs {runs}")
    _warn(state)
    found = await replica.get("attention", Listing, controller=controller)
    click.echo(_as_json(found) if output == "json" else "\n".join(attention_report(found)))


def _warn(state: Overview) -> None:
    for text in caveats(state):
        click.secho(printable(text), fg="yellow", err=True)


def _as_json(found: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(found))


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


async def _fetch(url: URL, shown: str, shape: type[T]) -> T:
    body = b""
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
            "and for one in a Pod use --pod or --lease"
        ) from None
    try:
        if response.status == 200:
            return msgspec.json.decode(body, type=shape)
        problem = printable(msgspec.json.decode(body, type=Refusal).error[:2000])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        problem = f"{shown} does not answer as a manager does (HTTP {response.status})"
    raise InformersError(problem)
