"""A real Kubernetes control plane on loopback."""

import asyncio
import http.client
import json
import socket
import ssl
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

from informers.cleanup import finish
from informers.errors import UsageError
from informers.testing.control_plane import credentials, flags
from informers.testing.control_plane.binaries import choose_version, find_binaries
from informers.testing.control_plane.errors import ControlPlaneError
from informers.testing.control_plane.processes import Processes

T = TypeVar("T")
ETCD, API_SERVER, CONTROLLER_MANAGER = "etcd", "kube-apiserver", "kube-controller-manager"
BOOT_TIMEOUT = 150
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


class ControlPlane:
    """etcd, kube-apiserver and kube-controller-manager, running inside `with` or `async with`.

    The API server listens on a free loopback port, with TLS, RBAC and random credentials. No
    process or file is left on exit, even if this process is killed.

    The programs come from the directory in `KUBEBUILDER_ASSETS` if that is set. Otherwise `version`
    (default: `INFORMERS_KUBERNETES_VERSION`, else 1.34.3) is installed from conda-forge into the
    user's cache on first use. `apiserver_flags` follow our own flags. Without `controller_manager`
    nothing acts on objects: no Pods for a Deployment, and no garbage collection. The manifests in
    `crds` are installed before it starts, so that it collects their garbage from the first moment.

    Entering raises `ControlPlaneError`, with the end of the log, if a program fails to start.
    """

    kubeconfig: Path
    """An administrator's kubeconfig. Like the attributes below, it is set on entry."""
    url: str
    """The API server's address, which stays the same across restarts."""
    kubectl: Path
    """A kubectl of the same version."""
    directory: Path
    """The private directory that holds the data, the credentials and each program's log."""

    def __init__(
        self,
        version: str | None = None,
        *,
        apiserver_flags: Sequence[str] = (),
        controller_manager: bool = True,
        crds: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        if isinstance(apiserver_flags, str):
            raise UsageError(f"apiserver_flags takes a list: write [{apiserver_flags!r}]")
        self._version = choose_version(version)
        self._apiserver_flags = tuple(apiserver_flags)
        self._crds = tuple(crds)
        self._programs = [ETCD, API_SERVER, *([CONTROLLER_MANAGER] if controller_manager else [])]
        self._cleanup: ExitStack | None = None
        self._serving = False
        self._restart_lock = threading.Lock()

    def __enter__(self) -> Self:
        if self._cleanup is not None:
            raise UsageError("this ControlPlane is already running")
        self._binaries = find_binaries(self._version, self._programs)
        with ExitStack() as stack:
            self._port = stack.enter_context(_reserve_port()).getsockname()[1]
            self._processes = stack.enter_context(closing(Processes()))
            self._write_credentials()
            self._processes.start(self._binaries / ETCD, flags.etcd())
            self._wait_for(ETCD, (self.directory / flags.ETCD_SOCKET).exists)
            self._boot_api_server(self._crds)
            self._wait_for(API_SERVER, lambda: self._admin.answers("/api/v1/namespaces/default"))
            if CONTROLLER_MANAGER in self._programs:
                account = "/api/v1/namespaces/default/serviceaccounts/default"
                self._wait_for(CONTROLLER_MANAGER, lambda: self._admin.answers(account))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        cleanup, self._cleanup = self._cleanup, None
        if cleanup is not None:
            cleanup.close()

    async def __aenter__(self) -> Self:
        try:
            return await finish_in_thread(self.__enter__)
        except asyncio.CancelledError:
            await self.__aexit__()
            raise

    async def __aexit__(self, *exc_info: object) -> None:
        await finish_in_thread(self.__exit__)

    async def kill_api_server(self) -> None:
        """Kill the API server with SIGKILL. Its data stays, and its port refuses connections."""
        self._require_running()
        await finish_in_thread(self._kill_api_server)

    async def start_api_server(self) -> None:
        """Start the API server, unless it runs, and wait until it is ready.

        The controller manager restarts with it, so that no test waits out its retry timers.
        """
        self._require_running()
        await finish_in_thread(self._restore_api_server)

    def check(self) -> None:
        """Raise `ControlPlaneError`, with the end of its log, if a program has died unasked."""
        self._require_running()
        self._processes.check()

    def create_namespace(self, name: str) -> None:
        """Create a namespace. If a test has left the API server down, it is started first."""
        self._require_running()
        self._restore_api_server()
        self._admin.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        """A kubeconfig with only the rights of this ServiceAccount, which is created if missing.

        Its default namespace is `namespace`, and its token lasts for 30 days.
        """
        self._require_running()
        accounts = f"/api/v1/namespaces/{quote(namespace, safe='')}/serviceaccounts"
        self._admin.request("POST", accounts, {"metadata": {"name": service_account}}, allow=409)
        answer = self._admin.request(
            "POST",
            f"{accounts}/{quote(service_account, safe='')}/token",
            {"spec": {"expirationSeconds": 30 * 24 * 3600}},
        )
        token = json.loads(answer)["status"]["token"]
        return credentials.write_kubeconfig(self.directory, self.url, token, namespace)

    def _require_running(self) -> None:
        if self._cleanup is None:
            raise UsageError("this ControlPlane is not running: use it inside `with`")

    def _write_credentials(self) -> None:
        directory = self.directory = self._processes.directory
        self.url = f"https://127.0.0.1:{self._port}"
        self.kubectl = self._binaries / "kubectl"
        credentials.write_certificates(directory)
        admin, controllers = credentials.write_tokens(directory, "admin", CONTROLLER_MANAGER)
        self.kubeconfig = credentials.write_kubeconfig(directory, self.url, admin)
        self._controllers_config = credentials.write_kubeconfig(directory, self.url, controllers)
        self._admin = Admin(self._port, directory / credentials.CA_CERTIFICATE, admin)

    def _kill_api_server(self) -> None:
        with self._restart_lock:
            self._processes.kill(API_SERVER)
            self._processes.kill(CONTROLLER_MANAGER)
            self._serving = False

    def _restore_api_server(self) -> None:
        with self._restart_lock:
            if not self._serving:
                self._processes.kill(API_SERVER)  # a failed start may have left it running
                self._boot_api_server()

    def _boot_api_server(self, crds: Sequence[Mapping[str, Any]] = ()) -> None:
        server_flags = [*flags.api_server(self._port), *self._apiserver_flags]
        self._processes.start(self._binaries / API_SERVER, server_flags)
        self._wait_for(API_SERVER, lambda: self._admin.answers("/readyz"))
        self._serving = True
        self._install(crds)
        if CONTROLLER_MANAGER in self._programs:
            manager_flags = flags.controller_manager(self._controllers_config)
            self._processes.start(self._binaries / CONTROLLER_MANAGER, manager_flags)

    def _install(self, crds: Sequence[Mapping[str, Any]]) -> None:
        for crd in crds:
            self._admin.request("POST", _CRDS, crd)
        for spec in (crd["spec"] for crd in crds):
            for version in (each["name"] for each in spec["versions"] if each["served"]):
                path = f"/apis/{spec['group']}/{version}/{spec['names']['plural']}"
                self._wait_for(API_SERVER, partial(self._admin.answers, path))

    def _wait_for(self, program: str, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + BOOT_TIMEOUT
        while not ready():
            self._processes.check()
            if time.monotonic() > deadline:
                tail = self._processes.log_tail(program)
                raise ControlPlaneError(f"{program} is not ready after {BOOT_TIMEOUT} s. {tail}")
            time.sleep(0.1)


async def finish_in_thread(function: Callable[[], T]) -> T:
    """Call `function` in a thread. A cancellation waits for it, so nothing is left half done."""
    return await finish(asyncio.get_running_loop().run_in_executor(None, function))


def _reserve_port() -> socket.socket:
    """Hold a free port without listening, so that it is ours even while the server is down."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    # If these were set before binding, the kernel could pick another control plane's port.
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    return holder


class Admin:
    """Talks to a local API server as an administrator."""

    def __init__(self, port: int, ca_certificate: Path, token: str) -> None:
        self._port = port
        self._tls = ssl.create_default_context(cafile=ca_certificate)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def answers(self, path: str) -> bool:
        try:
            self.request("GET", path, timeout=5)
        except ControlPlaneError:
            return False
        return True

    def request(
        self, method: str, path: str, body: Any = None, *, allow: int = 200, timeout: float = 60
    ) -> bytes:
        """The response's body. A status other than a success or `allow` raises."""
        connection = http.client.HTTPSConnection(
            "127.0.0.1", self._port, context=self._tls, timeout=timeout
        )
        try:
            with closing(connection):
                connection.request(method, path, body and json.dumps(body), self._headers)
                response = connection.getresponse()
                data = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise ControlPlaneError(f"{method} {path} got no answer: {error}") from error
        if response.status >= 300 and response.status != allow:
            raise ControlPlaneError(f"{method} {path} answered {response.status}: {_reason(data)}")
        return data


def _reason(data: bytes) -> str:
    try:
        return str(json.loads(data)["message"])
    except (ValueError, KeyError):
        return data[:400].decode(errors="replace")
