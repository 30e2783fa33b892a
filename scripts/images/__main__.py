"""Build the image of a new project and the gateway's, and see each one work."""

import http.client
import json
import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from informers import Key
from informers.testing import ControlPlane
from informers_examples.gateway.control.agent_objects import CA_ANNOTATION, CREDENTIALS, STATE
from informers_examples.gateway.control.settings import HOME_NAMESPACE
from informers_examples.gateway.protocol import AUDIENCE
from informers_examples.gateway.sandbox import manifests

from .building import Builder, Image, output
from .running import command_in, running

ROOT = Path(__file__).parents[2]
_KUBECONFIG = "/run/kube"
_PATIENCE = 120


class Site:
    """A local control plane, on which this script plays the kubelet."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        plane = self._plane
        flags = f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={plane.directory}/kubectl"
        return output(plane.kubectl, *flags, *arguments, stdin=stdin)

    def apply(self, *documents: Any) -> None:
        self.kubectl("apply", "--server-side", "-f", "-", stdin=yaml.safe_dump_all(documents))
        if any(each["kind"] == "CustomResourceDefinition" for each in documents):
            self.kubectl("wait", "--for=condition=Established", "crd", "--all")

    def volume(self, image: Image, files: dict[str, str]) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self._plane.directory))
        for name, text in files.items():
            (folder / name).write_text(text)
        for path in (folder, *folder.iterdir()):
            os.chown(path, int(image.user), int(image.user))
        return folder

    def operator(self, image: Image, deployment: Any, port: int) -> Any:
        """Run what `informers manifests` printed, with only the rights of its account."""
        namespace, pod = deployment["metadata"]["namespace"], deployment["spec"]["template"]["spec"]
        kubeconfig = self._plane.kubeconfig_for(namespace, pod["serviceAccountName"])
        volumes = {_KUBECONFIG: self.volume(image, {"config": kubeconfig.read_text()})}
        flags = [f"--kubeconfig={_KUBECONFIG}/config", f"--listen=127.0.0.1:{port}"]
        return running(image, [*_command_of(pod), *flags], volumes)


def _command_of(pod: Any) -> list[str]:
    (container,) = pod["containers"]
    return [*container["command"], *container["args"]]


def _printed(image: Image, *arguments: str) -> list[Any]:
    command = ["informers", "manifests", "--image=localhost/unused", *arguments]
    return list(yaml.safe_load_all(output(*command_in(image, command, {}))))


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return int(holder.getsockname()[1])


def _status(port: int, path: str) -> int | None:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request("GET", path)
        return connection.getresponse().status
    except OSError:
        return None
    finally:
        connection.close()


def _wait(what: str, look: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + _PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            raise SystemExit(f"waited {_PATIENCE} s for {what}")
        time.sleep(0.2)
    return found


def check_project(site: Site, image: Image, project: Path) -> None:
    documents, port = _printed(image, image.command[-1], "--salutation=Ahoy"), _free_port()
    site.apply(*documents)
    with site.operator(image, documents[-1], port):
        _wait("the operator to be ready", lambda: _status(port, "/readyz") == 200)
        site.kubectl("apply", "-f", str(project / "sample.yaml"))
        site.kubectl("wait", "--for=condition=Ready", "greeting/sample", f"--timeout={_PATIENCE}s")
        message = site.kubectl("get", "configmap/sample", "-o", "jsonpath={.data.message}")
        assert message == "Ahoy, world!", message


def check_gateway(site: Site, image: Image) -> None:
    probes, agents, agent_probes, web = (_free_port() for _ in range(4))
    own_crds = _printed(image, "informers_examples.gateway.commands:run", "--", "--install-crds")
    documents = _printed(
        image,
        *("informers_examples.gateway:setup", f"--install-in={HOME_NAMESPACE}"),
        *(f"--agent-listen=127.0.0.1:{agents}", f"--agent-url=https://127.0.0.1:{agents}"),
    )
    crds = [each for each in own_crds if each["kind"] == "CustomResourceDefinition"]
    site.apply(manifests.namespace(HOME_NAMESPACE), *crds, *documents)
    key = Key("default", "web")
    gateway, route = manifests.gateway(key), manifests.route("moved", key, {})
    gateway["spec"]["listeners"][0]["port"] = web
    redirect = {"type": "RequestRedirect", "requestRedirect": {"hostname": "moved.test"}}
    route["spec"]["rules"] = [{"filters": [redirect]}]
    site.apply(manifests.gateway_class(), gateway, route)

    with site.operator(image, documents[-1], probes):
        get = "get", "deployment/web-nginx", "--ignore-not-found", "-o", "json"
        deployment = json.loads(_wait("the agents' Deployment", lambda: site.kubectl(*get)))
        template = deployment["spec"]["template"]
        credentials = {
            "ca.crt": template["metadata"]["annotations"][CA_ANNOTATION],
            "token": site.kubectl("create", "token", "web-nginx", f"--audience={AUDIENCE}"),
        }
        volumes = {CREDENTIALS: site.volume(image, credentials), STATE: site.volume(image, {})}
        flags = ["--address=127.0.0.1", f"--listen=127.0.0.1:{agent_probes}"]
        with running(image, [*_command_of(template["spec"]), *flags], volumes):
            _wait("the agent to be ready", lambda: _status(agent_probes, "/readyz") == 200)
            _wait("nginx to serve the route", lambda: _status(web, "/") == 302)


def main() -> None:
    if os.geteuid() != 0 or not (shutil.which("buildah") and shutil.which("debootstrap")):
        raise SystemExit("run this as root, after `apt-get install buildah debootstrap`")
    with tempfile.TemporaryDirectory(prefix="informers-images-") as directory:
        builder, project = Builder(Path(directory)), Path(directory, "hello")
        print("Making the base with debootstrap", flush=True)
        builder.make_base()
        output(sys.executable, "-m", "informers", "new", project)
        hello = builder.build("hello", project / "Containerfile", project)
        containerfile = ROOT / "examples/informers_examples/gateway/Containerfile"
        gateway = builder.build("informers-gateway", containerfile, ROOT)
        with ControlPlane() as plane:
            check_project(Site(plane), hello, project)
            check_gateway(Site(plane), gateway)
    print("Both images work, as a user other than root and on a read-only root.")


if __name__ == "__main__":
    main()
