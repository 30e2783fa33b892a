"""Our side of the benchmark. benchmarks/go/admission.go does the same."""

from informers import Admission, Denied, Manager, replace
from informers.api.core_v1 import Pod


async def check(request: Admission[Pod]) -> None:
    if any(each.image.endswith(":forbidden") for each in request.object.spec.containers):
        raise Denied("this image is forbidden")


async def label(request: Admission[Pod]) -> Pod:
    pod = request.object
    labels = {**pod.metadata.labels, "reviewed": "yes"}
    return replace(pod, metadata=replace(pod.metadata, labels=labels))


def setup(manager: Manager) -> None:
    manager.validator(Pod, check)
    manager.mutator(Pod, label)
