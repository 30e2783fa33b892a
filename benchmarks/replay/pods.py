"""Makes any number of Pods that differ as real ones do, from one sample Pod.

A template is a Pod of one workload with placeholders for what differs between its replicas.
Placeholders are as wide as their values, so filling them in keeps protobuf's lengths right.
"""

import copy
import hashlib
import json
import time
from typing import Any, NamedTuple

WORKLOADS = 50
PODS_PER_NODE = 30
FIRST_NODE = "node-00000"

_EPOCH = 1_790_000_000
_WIDTHS = {
    "suffix": 5, "token": 5, "uid": 36, "version": 9, "node": 10, "host": 14, "address": 14,
    "container0": 64, "container1": 64,
}  # fmt: skip
TEXT_PLACEHOLDERS = {
    name: f"~{chr(ord('A') + number)}".ljust(width, "~")
    for number, (name, width) in enumerate(_WIDTHS.items())
}
TIME_PLACEHOLDERS = {"created": 1_111_111_111, "started": 1_222_222_222, "changed": 1_333_333_333}


class PodState(NamedTuple):
    """One version of one Pod. Everything else about it follows from these numbers."""

    serial: int
    updates: int
    version: int

    @property
    def template(self) -> int:
        """Its place in `templates()`: every update flips its readiness."""
        return self.serial % WORKLOADS * 2 + self.updates % 2


def timestamp(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def node_number(serial: int, pods: int) -> int:
    return serial * 7919 % max(1, pods // PODS_PER_NODE)


def text_values(pod: PodState, pods: int) -> dict[str, str]:
    """What stands for each of TEXT_PLACEHOLDERS in one Pod of a cluster of `pods`."""
    noise = hashlib.sha512(b"%d" % pod.serial).hexdigest()
    node = node_number(pod.serial, pods)
    return {
        "suffix": f"{pod.serial * 40503 % 16**5:05x}",
        "token": noise[32:37],
        "uid": _uid(noise),
        "version": str(pod.version),
        "node": f"node-{node:05}",
        "host": _address(node),
        "address": _address(pod.serial + 100_000),
        "container0": noise[64:],
        "container1": noise[:63:-1],
    }


def time_values(pod: PodState) -> dict[str, int]:
    """What stands for each of TIME_PLACEHOLDERS."""
    created = _EPOCH + pod.serial * 7
    return {"created": created, "started": created + 3, "changed": created + 9 + pod.updates * 60}


def templates(sample: dict[str, Any]) -> list[dict[str, Any]]:
    """A ready and an unready Pod for each workload."""
    made = []
    for workload in range(WORKLOADS):
        for ready in (True, False):
            pod = _of_workload(sample, workload)
            _mark_identity(pod)
            _mark_status(pod, ready)
            made.append(pod)
    return made


def relabelled(made: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """`templates()` in which every update also changes a label."""
    made = copy.deepcopy(made)
    for number, pod in enumerate(made):
        pod["metadata"].setdefault("labels", {})["serving"] = "no" if number % 2 else "yes"
    return made


def _uid(noise: str) -> str:
    return f"{noise[:8]}-{noise[8:12]}-{noise[12:16]}-{noise[16:20]}-{noise[20:32]}"


def _address(number: int) -> str:
    return f"10.{100 + number // 22500 % 150}.{100 + number // 150 % 150}.{100 + number % 150}"


def _of_workload(sample: dict[str, Any], workload: int) -> dict[str, Any]:
    noise = hashlib.sha512(b"workload %d" % workload).hexdigest()
    metadata = sample["metadata"]
    app, revision, _ = metadata["name"].rsplit("-", 2)
    text = json.dumps(sample)
    for old, new in {
        app: f"app-{workload}-{noise[: 1 + workload % 5]}",
        revision: noise[10:20],
        metadata["ownerReferences"][0]["uid"]: _uid(noise[20:]),
        sample["status"]["podIP"]: TEXT_PLACEHOLDERS["address"],
        sample["status"]["hostIP"]: TEXT_PLACEHOLDERS["host"],
    }.items():
        text = text.replace(old, new)
    pod: dict[str, Any] = json.loads(text)
    pod["metadata"]["namespace"] = f"team-{workload % 10}"
    pod["metadata"]["annotations"]["checksum/config"] = noise[64:]
    main = pod["spec"]["containers"][0]
    main["resources"]["requests"]["cpu"] = f"{100 + workload * 10}m"
    main["env"] += [
        {"name": f"SETTING_{noise[n : n + 4].upper()}", "value": noise[n + 4 : n + 16]}
        for n in range(workload % 4)
    ]
    if workload % 5 == 0:
        del pod["spec"]["containers"][1:], pod["status"]["containerStatuses"][1:]
    return pod


def _mark_identity(pod: dict[str, Any]) -> None:
    metadata, spec = pod["metadata"], pod["spec"]
    metadata["name"] = metadata["generateName"] + TEXT_PLACEHOLDERS["suffix"]
    metadata["uid"] = TEXT_PLACEHOLDERS["uid"]
    metadata["resourceVersion"] = TEXT_PLACEHOLDERS["version"]
    metadata["creationTimestamp"] = timestamp(TIME_PLACEHOLDERS["created"])
    metadata["managedFields"][0]["time"] = timestamp(TIME_PLACEHOLDERS["created"])
    metadata["managedFields"][-1]["time"] = timestamp(TIME_PLACEHOLDERS["changed"])
    spec["nodeName"] = TEXT_PLACEHOLDERS["node"]
    # Admission gives each Pod's token volume a name of its own, so no two specs are equal.
    token = next(volume["name"] for volume in spec["volumes"] if "projected" in volume)
    mounts = [mount for each in spec["containers"] for mount in each.get("volumeMounts", ())]
    for named in [*spec["volumes"], *mounts]:
        if named["name"] == token:
            named["name"] = "kube-api-access-" + TEXT_PLACEHOLDERS["token"]


def _mark_status(pod: dict[str, Any], ready: bool) -> None:
    status = pod["status"]
    status["startTime"] = timestamp(TIME_PLACEHOLDERS["created"])
    for condition in status["conditions"]:
        flips = condition["type"] in ("Ready", "ContainersReady")
        moment = TIME_PLACEHOLDERS["changed" if flips else "created"]
        condition["lastTransitionTime"] = timestamp(moment)
        if flips and not ready:
            condition.update(status="False", reason="ContainersNotReady")
    for number, container in enumerate(status["containerStatuses"]):
        container["containerID"] = "containerd://" + TEXT_PLACEHOLDERS[f"container{number % 2}"]
        container["state"] = {"running": {"startedAt": timestamp(TIME_PLACEHOLDERS["started"])}}
        container["ready"] = ready or number > 0
