"""The ReplicationControllers and hook Pods that a rollout creates."""

import json

from informers import (
    Context,
    InvalidRequest,
    ObjectMeta,
    OwnerReference,
    Resource,
    controller_reference,
    to_dict,
)

from . import names
from .api import DeploymentConfig, DeploymentConfigStatus, ExecNewPod, Json, Strategy
from .templates import container_named, outline
from .versions import Version

_HOOK_CONTAINER_FIELDS = (
    "image", "imagePullPolicy", "workingDir", "envFrom", "resources", "securityContext",
)  # fmt: skip
_HOOK_POD_FIELDS = (
    "serviceAccountName", "serviceAccount", "automountServiceAccountToken", "imagePullSecrets",
    "nodeSelector", "tolerations", "securityContext", "dnsPolicy", "dnsConfig", "hostAliases",
    "shareProcessNamespace", "priorityClassName", "runtimeClassName",
)  # fmt: skip


def version_name(config: DeploymentConfig) -> str:
    """The name of the latest version's ReplicationController."""
    return f"{config.metadata.name}-{config.status.latest_version}"


def version_for(config: DeploymentConfig) -> Json:
    """The latest version's ReplicationController, with no Pods yet."""
    spec, name, status = config.spec, version_name(config), config.status
    written = outline(spec.template).metadata
    ours = {names.CONFIG_LABEL: config.metadata.name, names.VERSION_LABEL: name}
    origin = {names.CONFIG_NAME: config.metadata.name, names.VERSION: str(status.latest_version)}
    frozen = DeploymentConfig(
        metadata=ObjectMeta(name=config.metadata.name, namespace=config.metadata.namespace),
        spec=spec,
        status=DeploymentConfigStatus(latest_version=status.latest_version, details=status.details),
    )
    return {
        "apiVersion": "v1",
        "kind": "ReplicationController",
        "metadata": {
            "name": name,
            "namespace": config.metadata.namespace,
            "ownerReferences": [controller_reference(config)],
            "labels": {**config.metadata.labels, names.CONFIG_NAME: config.metadata.name},
            "annotations": {
                **origin,
                names.PHASE: "New",
                names.STATUS_REASON: status.details.message if status.details else "",
                names.DESIRED_REPLICAS: str(spec.replicas),
                names.ENCODED_CONFIG: json.dumps(to_dict(frozen), separators=(",", ":")),
            },
        },
        "spec": {
            "replicas": 0,
            "minReadySeconds": spec.min_ready_seconds,
            "selector": {**(spec.selector or written.labels), **ours},
            "template": {
                **spec.template,
                "metadata": {
                    **(spec.template.get("metadata") or {}),
                    "labels": {**written.labels, **ours},
                    "annotations": {**written.annotations, **origin, names.VERSION_NAME: name},
                },
            },
        },
    }


def hook_pod_for(
    version: Version, strategy: Strategy, at: str, hook: ExecNewPod, retry: bool, seconds: int
) -> Json:
    """The Pod of an execNewPod hook. It lacks the template's labels, so no Service selects it."""
    metadata, template = version.metadata, version.template
    source, pod = container_named(template, hook.container_name), template["spec"]
    identity = [
        {"name": "OPENSHIFT_DEPLOYMENT_NAME", "value": metadata.name},
        {"name": "OPENSHIFT_DEPLOYMENT_NAMESPACE", "value": metadata.namespace},
    ]
    env = {each["name"]: each for each in (*(source.get("env") or ()), *hook.env, *identity)}

    def listed(entries: list[Json] | None) -> list[Json]:
        return [each for each in entries or () if each["name"] in hook.volumes]

    container = {
        **{field: source[field] for field in _HOOK_CONTAINER_FIELDS if field in source},
        "name": "lifecycle",
        "command": hook.command,
        "env": list(env.values()),
        "volumeMounts": listed(source.get("volumeMounts")),
    }
    # Not its controller: a ReplicationController lets go of Pods outside its selector.
    owner = OwnerReference(
        api_version="v1", kind="ReplicationController", name=metadata.name, uid=metadata.uid
    )
    origin = {names.CONFIG_NAME: version.config_name, names.VERSION_NAME: metadata.name}
    ours = {names.HOOK_FOR: metadata.name, names.HOOK_TYPE: f"hook-{at}"}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"{metadata.name}-hook-{at}",
            "namespace": metadata.namespace,
            "ownerReferences": [owner],
            "labels": {**strategy.labels, **ours},
            "annotations": {**strategy.annotations, **origin},
        },
        "spec": {
            **{field: pod[field] for field in _HOOK_POD_FIELDS if field in pod},
            "containers": [container],
            "volumes": listed(pod.get("volumes")),
            "restartPolicy": "OnFailure" if retry else "Never",
            "activeDeadlineSeconds": seconds,
        },
    }


async def create(manifest: Json, ctx: Context) -> Resource:
    """Old manifests have fields that Kubernetes has dropped. Go on without them, and say so."""
    try:
        return await ctx.cluster.create(manifest)
    except InvalidRequest as error:
        if not (fields := ", ".join(error.unknown_fields)):
            raise
    created = await ctx.cluster.create(manifest, strict=False)
    ctx.event("UnknownFields", f"left out of {created.metadata.name}: {fields}", warning=True)
    return created
