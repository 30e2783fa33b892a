"""The two ways to change a running nginx: a reload, and a post to Lua."""

import asyncio
import math
import os
import secrets
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import anyio
import msgspec

from informers import finish

from ..certificates import self_signed
from ..protocol import Backend, Configuration
from .frame import Frame
from .installation import INSTALL_ADVICE, LUA, Installation, NginxError, find_nginx
from .nginx_conf import (
    CONTROL_SOCKET,
    DRAIN_SECONDS,
    MIRROR_SOCKET,
    PLACEHOLDER,
    Address,
    authority_file,
    render,
)
from .process import Process, complaint

_LOAD_SECONDS = 20
_HANDOVER_SECONDS = 5
_POST_SECONDS = 5


class Nginx:
    """Not for concurrent use. nginx itself starts with the first `load`, which sets `frame`."""

    def __init__(
        self,
        installation: Installation,
        directory: Path,
        control: aiohttp.ClientSession,
        addresses: Sequence[Address],
        workers: int,
        access_log: bool,
    ) -> None:
        self.frame = Frame.of(Configuration())
        self._installation = installation
        self._directory = directory
        self._control = control
        self._addresses = addresses
        self._workers = workers
        self._access_log = access_log
        self._process: Process | None = None
        self._generation = 0  # names one load, and the workers that it started
        self._epoch: int | None = None  # names the whole configuration that Lua has, if we know

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.running

    @property
    def in_step(self) -> bool:
        """False after a failed post, which may or may not have taken effect."""
        return self.running and self._epoch is not None

    async def load(self, configuration: Configuration) -> None:
        """Validate, then reload or start. Returns once only the new workers accept connections.

        Raises `NginxError` if nginx rejects it; the old workers then go on serving.
        """
        generation = secrets.randbits(64)
        data = self._directory / f"{generation:016x}.json"
        candidate = self._directory / "candidate.conf"
        frame = Frame.of(configuration)
        text = render(
            generation,
            frame,
            addresses=self._addresses,
            workers=self._workers,
            access_log=self._access_log,
            modules=[module.name for module in self._installation.modules],
        )
        authorities = {
            self._directory / authority_file(digest): pem
            for digest, pem in configuration.traffic.authorities.items()
        }
        try:
            for file, pem in authorities.items():
                file.write_text(pem)
            data.write_bytes(msgspec.json.encode(configuration))
            candidate.write_text(text)
            async with asyncio.timeout(_LOAD_SECONDS):
                await self._validate(candidate)
                candidate.replace(self._directory / "nginx.conf")
                await self._take_over(generation)
        except TimeoutError:
            raise NginxError(f"nginx did not load it within {_LOAD_SECONDS} s") from None
        except OSError as error:
            raise NginxError(f"cannot prepare nginx's files: {error}") from None
        finally:
            for file in (data, *authorities):
                file.unlink(missing_ok=True)
        self._generation, self._epoch, self.frame = generation, generation, frame

    async def post(self, configuration: Configuration) -> None:
        """Every request that arrives after this returns sees it. Raises `NginxError`."""
        await self._post("/configuration", secrets.randbits(64), configuration)

    async def post_backends(self, backends: dict[str, Backend]) -> None:
        """As `post`, but replaces only these. nginx must be `in_step`."""
        assert self._epoch is not None
        await self._post("/backends", self._epoch, backends)

    async def _post(self, path: str, epoch: int, body: object) -> None:
        self._epoch = None
        try:
            async with self._control.post(
                path,
                params={"generation": f"{self._generation:016x}", "epoch": f"{epoch:016x}"},
                data=aiohttp.BytesPayload(msgspec.json.encode(body)),
            ) as response:
                if not response.ok:
                    raise NginxError(f"Lua refused the update with status {response.status}")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise NginxError(f"cannot post to Lua: {type(error).__name__}") from None
        self._epoch = epoch

    async def take_counts(self) -> bytes:
        """What the workers have counted since the last call. It may overlap with other calls."""
        with suppress(aiohttp.ClientError, TimeoutError):
            async with self._control.post("/counts", raise_for_status=True) as response:
                return await response.read()
        return b""

    async def stop(self) -> None:
        """Waits for requests in flight."""
        if self._process is not None:
            await self._process.stop(DRAIN_SECONDS)
            self._process = None

    def _command(self, file_name: str) -> list[str]:
        return [self._installation.program, "-e", "stderr", "-p", "./", "-c", file_name]

    async def _validate(self, candidate: Path) -> None:
        command = [*self._command(candidate.name), "-t"]
        result = await anyio.run_process(
            command, cwd=self._directory, stdout=asyncio.subprocess.DEVNULL, check=False
        )
        if result.returncode:
            output = result.stderr.decode(errors="replace")
            raise NginxError(f"nginx rejected the configuration: {complaint(output) or output}")

    async def _take_over(self, generation: int) -> None:
        replaced: set[int] = set()
        if self._process is not None and self.running:
            replaced = self._process.workers()
            self._process.reload()
        else:
            await self.stop()
            for name in (CONTROL_SOCKET, MIRROR_SOCKET):
                (self._directory / name).unlink(missing_ok=True)
            self._process = await Process.start(self._command("nginx.conf"), self._directory)
        process, handover_ends = self._process, math.inf
        while process.running and not process.rejection:
            accepting = await self._accepting()
            if generation in accepting:
                # An old worker that crashes now stays listed, so the wait for them has an end.
                handover_ends = min(handover_ends, anyio.current_time() + _HANDOVER_SECONDS)
                if self._generation not in accepting or anyio.current_time() > handover_ends:
                    process.retire(replaced)
                    return
            await asyncio.sleep(0.01)
        if not process.running:
            await self.stop()  # which reads its last words
        reason = process.rejection or "nginx exited"
        if "module 'cjson' not found" in reason:
            reason = f"Lua has no cjson; {INSTALL_ADVICE}"
        raise NginxError(f"nginx rejected the configuration: {reason}")

    async def _accepting(self) -> set[int]:
        with suppress(aiohttp.ClientError, TimeoutError):
            async with self._control.get("/workers", raise_for_status=True) as response:
                return {int(line.split()[0], 16) for line in (await response.text()).splitlines()}
        return set()


@asynccontextmanager
async def nginx_in(
    directory: Path, *, addresses: Sequence[Address], workers: int, access_log: bool = True
) -> AsyncIterator[Nginx]:
    """An nginx whose working files are in `directory`, which is made anew and removed after."""
    installation = await asyncio.to_thread(find_nginx)
    handle = await asyncio.to_thread(_furnish, directory, installation)
    # Through the handle, because a socket's path may be no longer than 107 bytes.
    connector = aiohttp.UnixConnector(f"/proc/self/fd/{handle}/{CONTROL_SOCKET}", force_close=True)
    timeout = aiohttp.ClientTimeout(total=_POST_SECONDS)
    control = aiohttp.ClientSession("http://nginx", connector=connector, timeout=timeout)
    nginx = Nginx(installation, directory, control, addresses, workers, access_log)
    async with AsyncExitStack() as stack:
        stack.callback(shutil.rmtree, directory, ignore_errors=True)
        stack.callback(os.close, handle)
        stack.push_async_callback(finish, control.close())
        stack.push_async_callback(finish, nginx.stop())
        yield nginx


def _furnish(directory: Path, installation: Installation) -> int:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(mode=0o700)
    (directory / "lua").symlink_to(LUA)
    if installation.modules:
        (directory / "modules").symlink_to(installation.modules[0].parent)
    placeholder = self_signed(["placeholder.invalid"])
    (directory / PLACEHOLDER).write_text(placeholder.chain + placeholder.key)
    return os.open(directory, os.O_PATH)
