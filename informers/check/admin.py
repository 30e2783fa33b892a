"""The checker's own requests, as plain JSON and with every right."""

import contextlib
import ssl
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import yaml

from informers.check.errors import CannotCheck
from informers.check.messages import ACCOUNT, Json, Kind
from informers.check.states import TOUCHED
from informers.testing import ControlPlane
from informers.testing.control_plane import credentials

NAMESPACES = Kind("v1", "Namespace", "namespaces", False)
_MERGE, _JSON_PATCH = "application/merge-patch+json", "application/json-patch+json"


class Refused(CannotCheck):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def authorization(kubeconfig: Path) -> dict[str, str]:
    token = yaml.safe_load(kubeconfig.read_bytes())["users"][0]["user"]["token"]
    return {"Authorization": f"Bearer {token}"}


@contextlib.asynccontextmanager
async def session_to(plane: ControlPlane) -> AsyncIterator[aiohttp.ClientSession]:
    trust = ssl.create_default_context(cafile=plane.directory / credentials.CA_CERTIFICATE)
    async with aiohttp.ClientSession(
        plane.url,
        connector=aiohttp.TCPConnector(ssl=trust, limit=0),
        timeout=aiohttp.ClientTimeout(),
        skip_auto_headers=["Accept-Encoding"],
    ) as session:
        yield session


class Admin:
    def __init__(self, session: aiohttp.ClientSession, kubeconfig: Path) -> None:
        self._session, self._headers = session, authorization(kubeconfig)

    async def items(self, kind: Kind, namespace: str = "") -> list[Json]:
        found = await self._request("GET", kind.path(namespace))
        identity = {"apiVersion": kind.api, "kind": kind.kind}
        return [each | identity for each in found["items"]] if found else []

    async def get(self, path: str) -> Json | None:
        return await self._request("GET", path)

    async def apply(self, kind: Kind, body: Json, *, dry_run: bool = False) -> Json:
        path = kind.path(body["metadata"].get("namespace", ""), body["metadata"]["name"])
        query = f"?fieldManager={ACCOUNT}&force=true" + "&dryRun=All" * dry_run
        stored = await self._request("PATCH", path + query, body, "application/apply-patch+yaml")
        if stored is None:
            raise Refused(404, "its namespace or its kind does not exist")
        return stored

    async def patch(self, path: str, change: Json | list[Json]) -> None:
        style = _JSON_PATCH if isinstance(change, list) else _MERGE
        await self._request("PATCH", f"{path}?fieldManager=someone-else", change, style)

    async def touch(self, path: str) -> None:
        with contextlib.suppress(Refused):
            for value in ("true", None):
                await self.patch(path, {"metadata": {"annotations": {TOUCHED: value}}})

    async def delete(self, path: str) -> None:
        await self._request("DELETE", path, {"propagationPolicy": "Background"})

    async def force_out(self, path: str) -> None:
        await self.patch(path, {"metadata": {"finalizers": None}})
        await self.delete(path)

    async def add_namespace(self, name: str) -> None:
        with contextlib.suppress(Refused):  # it may be there, and a bad name fails its sample
            await self._request("POST", NAMESPACES.path(), {"metadata": {"name": name}})

    async def end_namespace(self, namespace: Json) -> None:
        path = NAMESPACES.path(name=namespace["metadata"]["name"])
        with contextlib.suppress(Refused):
            await self._request("PUT", f"{path}/finalize", namespace | {"spec": {}})

    async def _request(
        self, method: str, path: str, body: Any = None, style: str = "application/json"
    ) -> Json | None:
        """None if there is no such object."""
        data = None if body is None else msgspec.json.encode(body)
        headers = {**self._headers, "Content-Type": style}
        try:
            async with self._session.request(method, path, data=data, headers=headers) as response:
                status, answer = response.status, await response.read()
        except aiohttp.ClientError as error:
            raise CannotCheck(f"the control plane does not answer: {error}") from None
        if status == 404:
            return None
        found: Json = msgspec.json.decode(answer)
        if status >= 300:
            raise Refused(status, str(found.get("message")))
        return found
