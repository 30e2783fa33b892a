"""Ask the server which kinds it serves."""

import asyncio
from collections.abc import Iterator, Sequence

import msgspec

from informers.client.call import JSON, Call
from informers.client.codec import strict_decoder
from informers.client.errors import ApiError, NotFound
from informers.client.transport import Transport
from informers.objects import ResourceType
from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.objects.resource import describe_kind
from informers.text import printable


class _Served(msgspec.Struct, rename="camel"):
    name: str
    kind: str
    namespaced: bool = False
    singular_name: str = ""
    short_names: Sequence[str] | None = None


class _Kind(msgspec.Struct):
    kind: str = ""


class _Resource(msgspec.Struct, rename="camel"):
    resource: str
    response_kind: _Kind | None = None
    scope: str = ""
    singular_resource: str = ""
    short_names: Sequence[str] | None = None


class _Version(msgspec.Struct):
    version: str
    freshness: str = ""
    resources: Sequence[_Resource] | None = None


class _Name(msgspec.Struct):
    name: str = ""


class _AggregatedGroup(msgspec.Struct):
    metadata: _Name
    versions: Sequence[_Version] | None = None  # the preferred one comes first


class _GroupVersion(msgspec.Struct, rename="camel"):
    group_version: str


class _Group(msgspec.Struct):
    versions: Sequence[_GroupVersion] = ()


class _Document(msgspec.Struct):
    resources: Sequence[_Served] | None = None
    items: Sequence[_AggregatedGroup] | None = None
    groups: Sequence[_Group] | None = None
    """In place of `items`, from a server or proxy without aggregated discovery."""


_read = strict_decoder(_Document, "the discovery document")
_AGGREGATED = f"{JSON};g=apidiscovery.k8s.io;v=%s;as=APIGroupDiscoveryList"
_ALL_GROUPS = Call("get", "/apis", accept=f"{_AGGREGATED % 'v2'},{_AGGREGATED % 'v2beta1'},{JSON}")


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
        if where in ("", "v1", "v1.") and (found := await self._ask_each(name, ["v1"])):
            return found
        listed = _apis_in(_read(await self._transport.request(_ALL_GROUPS)))
        apis = {api: served for api, served in listed if _is_in(api, where)}
        for api, served in apis.items():
            if found := _named(name, api, served or ()):
                self._known[api, found.kind] = found
                return found
        if found := await self._ask_each(name, [api for api in apis if apis[api] is None]):
            return found
        raise NotFound(
            f"the server has no resource type {text!r}: `kubectl api-resources` lists them",
            status=404,
        )

    async def lacks_status(self, kind: ResourceType) -> bool:
        """Whether the server now serves the kind, but without a status subresource."""
        names = {each.name for each in await self._resources_in(kind.api)}
        return kind.plural in names and f"{kind.plural}/status" not in names

    async def _ask_each(self, name: str, apis: list[str]) -> ResourceType | None:
        # One broken aggregated API must not hide the kinds of the others.
        answers = await asyncio.gather(*map(self._served_in, apis), return_exceptions=True)
        for api, served in zip(apis, answers, strict=True):
            if not isinstance(served, BaseException) and (found := _named(name, api, served)):
                return found
        for answer in answers:
            if isinstance(answer, BaseException):
                raise answer
        return None

    async def _resources_in(self, api: str) -> Sequence[_Served]:
        group, _, version = api.rpartition("/")
        path = f"/apis/{api}" if group else f"/api/{api}"
        try:
            return _read(await self._transport.request(Call("get", path))).resources or ()
        except NotFound:
            return ()
        except ApiError as error:
            if error.status == 503 and group:
                service = printable(f"{version}.{group}")
                error.args = (
                    f"the APIService {service} is unavailable, so its kinds are unknown; "
                    f"`kubectl describe apiservice {service}` says why: {error}",
                )
            raise

    async def _served_in(self, api: str) -> list[_Served]:
        served = [each for each in await self._resources_in(api) if "/" not in each.name]
        for each in served:
            self._known[api, each.kind] = _type_of(api, each)
        return served


def _apis_in(document: _Document) -> Iterator[tuple[str, list[_Served] | None]]:
    """Each group version, with its kinds, or with None if it has to be asked for them."""
    for group in document.groups or ():
        yield from ((each.group_version, None) for each in group.versions)
    for item in document.items or ():
        for version in item.versions or ():
            served = [
                _Served(
                    name=each.resource,
                    kind=each.response_kind.kind,
                    namespaced=each.scope == "Namespaced",
                    singular_name=each.singular_resource,
                    short_names=each.short_names,
                )
                for each in version.resources or ()
                if each.response_kind and each.response_kind.kind  # or it has only subresources
            ]
            is_stale = version.freshness == "Stale"
            yield f"{item.metadata.name}/{version.version}", None if is_stale else served


def _named(name: str, api: str, served: Sequence[_Served]) -> ResourceType | None:
    for each in served:
        if name in (each.name, each.singular_name, each.kind.lower(), *(each.short_names or ())):
            return _type_of(api, each)
    return None


def _type_of(api: str, served: _Served) -> ResourceType:
    return ResourceType(api=api, kind=served.kind, plural=served.name, namespaced=served.namespaced)


def _is_in(api: str, where: str) -> bool:
    group, _, version = api.partition("/")
    return not where or where == f"{version}.{group}" or f"{group}.".startswith(f"{where}.")
