"""Ask the server which kinds it serves."""

import asyncio
from collections.abc import Sequence

import msgspec

from informers.client.call import Call
from informers.client.codec import strict_decoder
from informers.client.errors import ApiError, NotFound
from informers.client.transport import Transport
from informers.objects import ResourceType
from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.objects.resource import describe_kind


class _Served(msgspec.Struct, rename="camel"):
    name: str
    kind: str
    namespaced: bool = False
    singular_name: str = ""
    short_names: Sequence[str] | None = None


class _Version(msgspec.Struct, rename="camel"):
    group_version: str


class _Group(msgspec.Struct):
    versions: Sequence[_Version] = ()  # the preferred one comes first


class _Document(msgspec.Struct):
    resources: Sequence[_Served] | None = None
    groups: Sequence[_Group] | None = None


_read = strict_decoder(_Document, "the discovery document")


class Discovery:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._known: dict[tuple[str, str], ResourceType] = {}

    async def by_kind(self, api: str, kind: str) -> ResourceType:
        if (api, kind) in BUILTIN_KINDS:
            return describe_kind(api, kind, None, None)
        if (api, kind) not in self._known:
            describe_kind(api, kind, "-", None)  # checks `api` before it goes into a URL
            await self._served_in(api)
        if (api, kind) not in self._known:
            raise NotFound(f"the server has no kind {kind} in {api}: install its CRD", status=404)
        return self._known[api, kind]

    async def by_name(self, text: str) -> ResourceType:
        """Resolve a name as kubectl does: `deploy`, `Deployment` or `deployments.v1.apps`."""
        name, _, where = text.lower().partition(".")
        if where in ("", "v1", "v1.") and (found := await self._find(name, ["v1"])):
            return found
        document = _read(await self._transport.request(Call("get", "/apis")))
        apis = [each.group_version for group in document.groups or () for each in group.versions]
        if found := await self._find(name, [api for api in apis if _is_in(api, where)]):
            return found
        raise NotFound(
            f"the server has no resource type {text!r}: `kubectl api-resources` lists them",
            status=404,
        )

    async def lacks_status(self, kind: ResourceType) -> bool:
        """Whether the server now serves the kind, but without a status subresource."""
        names = {each.name for each in await self._resources_in(kind.api)}
        return kind.plural in names and f"{kind.plural}/status" not in names

    async def _find(self, name: str, apis: list[str]) -> ResourceType | None:
        # One broken aggregated API must not hide the kinds of the others.
        answers = await asyncio.gather(*map(self._served_in, apis), return_exceptions=True)
        for api, served in zip(apis, answers, strict=True):
            for each in () if isinstance(served, BaseException) else served:
                names = each.name, each.singular_name, each.kind.lower()
                if name in (*names, *(each.short_names or ())):
                    return self._known[api, each.kind]
        for answer in answers:
            if isinstance(answer, BaseException) and not _is_unavailable(answer):
                raise answer
        return None

    async def _resources_in(self, api: str) -> Sequence[_Served]:
        path = f"/apis/{api}" if "/" in api else f"/api/{api}"
        try:
            return _read(await self._transport.request(Call("get", path))).resources or ()
        except NotFound:
            return ()

    async def _served_in(self, api: str) -> list[_Served]:
        served = [each for each in await self._resources_in(api) if "/" not in each.name]
        for each in served:
            self._known[api, each.kind] = ResourceType(
                api=api, kind=each.kind, plural=each.name, namespaced=each.namespaced
            )
        return served


def _is_in(api: str, where: str) -> bool:
    group, _, version = api.partition("/")
    return not where or where == f"{version}.{group}" or f"{group}.".startswith(f"{where}.")


def _is_unavailable(error: BaseException) -> bool:
    return isinstance(error, ApiError) and error.status == 503
