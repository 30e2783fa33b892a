"""Labels and annotations. They are stored on users' objects: never change one."""

# OpenShift's, on a ReplicationController.
CONFIG_NAME = "openshift.io/deployment-config.name"
VERSION = "openshift.io/deployment-config.latest-version"
ENCODED_CONFIG = "openshift.io/encoded-deployment-config"
PHASE = "openshift.io/deployment.phase"
STATUS_REASON = "openshift.io/deployment.status-reason"
CANCELLED = "openshift.io/deployment.cancelled"
DESIRED_REPLICAS = "kubectl.kubernetes.io/desired-replicas"

# OpenShift's, on Pods.
CONFIG_LABEL = "deploymentconfig"
VERSION_LABEL = "deployment"
VERSION_NAME = "openshift.io/deployment.name"
HOOK_FOR = "openshift.io/deployer-pod-for.name"
HOOK_TYPE = "openshift.io/deployer-pod.type"

# Ours, on a DeploymentConfig.
REQUEST = "deployments.informers/request"
REQUEST_ORIGIN = "deployments.informers/request-origin"

# Ours, on a ReplicationController.
RETRY = "deployments.informers/retry"
PROGRESS = "deployments.informers/progress"
