"""What OpenAPI does not say about built-in types. Keys are class names, values wire names."""


def _table(**rows: str) -> frozenset[tuple[str, str]]:
    return frozenset((owner, name) for owner, names in rows.items() for name in names.split())


_REPLICA_COUNTS = "availableReplicas observedGeneration readyReplicas replicas"

# These fields read as their empty value while absent. A field needs no entry if its schema
# already has that default.
EMPTY_WHEN_ABSENT = _table(
    CertificateSigningRequestSpec="uid username",
    Container="image workingDir",
    ContainerPort="name",
    ContainerStateTerminated="message reason signal",
    ContainerStateWaiting="message reason",
    ContainerStatus="containerID",
    DaemonSetSpec="minReadySeconds selector",
    DaemonSetStatus="numberAvailable numberUnavailable observedGeneration updatedNumberScheduled",
    DeploymentSpec="minReadySeconds paused selector",
    DeploymentStatus=f"{_REPLICA_COUNTS} unavailableReplicas updatedReplicas",
    EnvVar="value",
    EphemeralContainer="image workingDir",
    Event="action count deprecatedCount message note reason type",
    HorizontalPodAutoscalerStatus="currentReplicas observedGeneration",
    JobStatus="active failed succeeded",
    NamespaceStatus="phase",
    NodeSpec="podCIDR providerID unschedulable",
    NodeStatus="phase",
    ObjectReference="apiVersion fieldPath kind name namespace resourceVersion uid",
    PersistentVolumeClaimSpec="volumeName",
    PersistentVolumeClaimStatus="phase",
    PersistentVolumeStatus="message phase reason",
    PodDisruptionBudgetStatus="observedGeneration",
    PodSpec="hostIPC hostNetwork hostPID nodeName serviceAccountName",
    PodStatus="hostIP message nominatedNodeName observedGeneration phase podIP qosClass reason",
    ReplicaSetSpec="minReadySeconds selector",
    ReplicaSetStatus=f"{_REPLICA_COUNTS} fullyLabeledReplicas",
    ReplicationControllerSpec="template",
    ReplicationControllerStatus=f"{_REPLICA_COUNTS} fullyLabeledReplicas",
    ScaleStatus="selector",
    Secret="type",
    ServicePort="name nodePort",
    ServiceSpec="clusterIP externalName type",
    StatefulSetSpec="minReadySeconds selector",
    StatefulSetStatus=(
        f"{_REPLICA_COUNTS} currentReplicas currentRevision updateRevision updatedReplicas"
    ),
    Status="code message reason status",
    SubjectAccessReviewStatus="denied evaluationError reason",
    Taint="value",
    TokenReviewStatus="authenticated error",
    UserInfo="uid username",
    VolumeMount="readOnly subPath",
)

# So do these, in every class whose name ends in "Condition".
EMPTY_IN_CONDITIONS = frozenset({"message", "observedGeneration", "reason", "status", "type"})

# These types have no fields. An empty map turns something on, so absence must not read as one.
SWITCHES = frozenset(
    {
        "CustomResourceSubresourceStatus",
        "WorkloadPodGroupAllDisruptionMode",
        "WorkloadPodGroupBasicSchedulingPolicy",
        "WorkloadPodGroupSingleDisruptionMode",
    }
)

# These fields lead back to their own class, so no default can be built before it exists.
RECURSIVE = _table(NamedConditionsAwareDecision="decision")

# These fields hold credentials, so `repr` hides them.
SECRET = _table(Secret="data stringData", TokenRequestStatus="token", TokenReviewSpec="token")

# These classes get methods from a base of their own.
BASES = {"Secret": "SecretValues"}
