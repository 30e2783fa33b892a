import msgspec

from informers import Key
from informers.api.core_v1 import Pod
from informers.cache.intake import Intake
from informers.cache.spec import WatchSpec
from informers.cache.store import Snapshot, Store
from informers.client.codec import codec_for
from informers.client.listing import list_call


class Watch:
    def __init__(self, cls=Pod, **options):
        self.store, self._version = Store(), 0
        call = list_call(codec_for(cls), "", "", "")
        self.intake = Intake(WatchSpec(cls, **options), self.store, call)

    def send(self, manifest, type="MODIFIED"):
        event = {"type": type, "object": self._next_version(manifest)}
        self.intake.apply([msgspec.json.encode(event)])
        return self.store.objects.get(Key("shop", manifest["metadata"]["name"]))

    def list(self, *manifests):
        snapshot = Snapshot()
        for manifest in manifests:
            self.intake.gather(snapshot, msgspec.json.encode(self._next_version(manifest)))
        self.store.objects = snapshot.objects
        return [snapshot.objects[Key("shop", each["metadata"]["name"])] for each in manifests]

    def _next_version(self, manifest):
        self._version += 1
        manifest["metadata"]["resourceVersion"] = str(self._version)
        return manifest


def pod(name, node="", images=("web:1", "proxy:1"), phase="Pending", labels=None, replica=True):
    metadata = {"name": name, "namespace": "shop", "uid": name, "labels": labels or {"app": "web"}}
    return {
        "metadata": metadata | ({"generateName": "web-"} if replica else {}),
        "spec": {"containers": [{"name": "c", "image": image} for image in images]}
        | ({"nodeName": node} if node else {}),
        "status": {"phase": phase},
    }
