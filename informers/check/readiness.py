"""Tell whether Kubernetes itself still has work to do on an object."""

from informers.check.messages import Json

_WORKLOADS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet")
_ITS_FINALIZERS = ("kubernetes.io/", "foregroundDeletion", "orphan", "batch.kubernetes.io/")


def is_in_motion(obj: Json) -> bool:
    metadata, spec, status = obj["metadata"], obj.get("spec") or {}, obj.get("status") or {}
    if metadata.get("deletionTimestamp"):
        return all(each.startswith(_ITS_FINALIZERS) for each in metadata.get("finalizers", ()))
    if obj["apiVersion"] not in ("v1", "apps/v1", "batch/v1"):
        return False
    is_unseen = status.get("observedGeneration", 0) < metadata.get("generation", 0)
    if obj["kind"] in _WORKLOADS:
        counted = ["replicas", "readyReplicas"]
        counted += ["updatedReplicas", "availableReplicas"] * (obj["kind"] == "Deployment")
        is_short = any(status.get(name, 0) != spec.get("replicas", 1) for name in counted)
        is_rolling = status.get("currentRevision") != status.get("updateRevision")
        return bool(is_unseen or ((is_short or is_rolling) and not spec.get("paused")))
    if obj["kind"] == "DaemonSet":
        return bool(is_unseen or status["numberReady"] != status["desiredNumberScheduled"])
    if obj["kind"] == "Job":
        return not (has_ended(obj) or spec.get("suspend"))
    if obj["kind"] == "Pod":
        is_up = spec.get("restartPolicy") == "Always" and status.get("phase") == "Running"
        return not (has_ended(obj) or is_up)
    return False


def has_ended(obj: Json) -> bool:
    """Whether it is a Job or a Pod that has run to its end."""
    status = obj.get("status") or {}
    if obj.get("kind") == "Job":
        ends = (e for e in status.get("conditions", ()) if e["type"] in ("Complete", "Failed"))
        return any(each["status"] == "True" for each in ends)
    return obj.get("kind") == "Pod" and status.get("phase") in ("Succeeded", "Failed")
