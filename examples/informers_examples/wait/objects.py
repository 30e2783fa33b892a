"""Projections: the few fields that verdicts and diagnoses read. No Pod template is cached."""

from collections.abc import Sequence

from informers import Condition, Resource, ResourceStatus, Struct


class RollingUpdate(Struct):
    partition: int | None = None


class UpdateStrategy(Struct):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate | None = None


class DeploymentSpec(Struct):
    replicas: int = 1
    paused: bool = False


class DeploymentStatus(ResourceStatus):
    replicas: int = 0
    updated_replicas: int = 0
    available_replicas: int = 0


class Deployment(Resource, api="apps/v1"):
    spec: DeploymentSpec = DeploymentSpec()
    status: DeploymentStatus = DeploymentStatus()


class Conditions(Struct):
    conditions: Sequence[Condition] = ()


class ReplicaSet(Resource, api="apps/v1"):
    status: Conditions = Conditions()


class ReplicationController(Resource, api="v1"):
    status: Conditions = Conditions()


class StatefulSetSpec(Struct):
    replicas: int = 1
    update_strategy: UpdateStrategy = UpdateStrategy()


class StatefulSetStatus(Struct):
    observed_generation: int = 0
    replicas: int = 0
    ready_replicas: int = 0
    updated_replicas: int = 0
    current_revision: str = ""
    update_revision: str = ""


class StatefulSet(Resource, api="apps/v1"):
    spec: StatefulSetSpec = StatefulSetSpec()
    status: StatefulSetStatus = StatefulSetStatus()


class Strategy(Struct):
    type: str = "RollingUpdate"


class DaemonSetSpec(Struct):
    update_strategy: Strategy = Strategy()


class DaemonSetStatus(Struct):
    observed_generation: int = 0
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0
    updated_number_scheduled: int = 0
    number_available: int = 0


class DaemonSet(Resource, api="apps/v1"):
    spec: DaemonSetSpec = DaemonSetSpec()
    status: DaemonSetStatus = DaemonSetStatus()


class JobSpec(Struct):
    completions: int = 1
    parallelism: int = 1
    suspend: bool = False


class JobStatus(Conditions):
    active: int = 0
    succeeded: int = 0
    failed: int = 0


class Job(Resource, api="batch/v1"):
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()


class ConfigSpec(Struct):
    replicas: int = 0
    paused: bool = False
    test: bool = False


class Answer(Struct):
    request: str = ""


class ConfigStatus(DeploymentStatus):
    latest_version: int = 0
    answer: Answer = Answer()


class DeploymentConfig(Resource, api="apps.openshift.io/v1"):
    spec: ConfigSpec = ConfigSpec()
    status: ConfigStatus = ConfigStatus()


class Waiting(Struct):
    reason: str = ""
    message: str = ""


class Terminated(Waiting):
    exit_code: int = 0


class ContainerState(Struct):
    waiting: Waiting | None = None
    terminated: Terminated | None = None


class ContainerStatus(Struct):
    name: str = ""
    image: str = ""
    ready: bool = False
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class ClaimSource(Struct):
    claim_name: str = ""


class Present(Struct):
    pass


class Volume(Struct):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None


class PodSpec(Struct):
    node_name: str = ""
    volumes: Sequence[Volume] = ()


class PodStatus(Conditions):
    phase: str = ""
    reason: str = ""
    message: str = ""
    init_container_statuses: Sequence[ContainerStatus] = ()
    container_statuses: Sequence[ContainerStatus] = ()


class Pod(Resource, api="v1"):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class ClaimStatus(Struct):
    phase: str = "Pending"


class PersistentVolumeClaim(Resource, api="v1"):
    status: ClaimStatus = ClaimStatus()


class Involved(Struct):
    uid: str = ""


class Event(Resource, api="v1"):
    involved_object: Involved = Involved()
    reason: str = ""
    message: str = ""
    last_timestamp: str = ""


def parent_uid(obj: Resource) -> str:
    """The UID of what an Event is about, or of the object's controller, or else its first owner."""
    if isinstance(obj, Event):
        return obj.involved_object.uid
    owner = obj.metadata.controller or next(iter(obj.metadata.owner_references), None)
    return owner.uid if owner else ""
