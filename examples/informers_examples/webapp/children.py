"""The objects that a WebApp should have. Pure functions, and so easy to test."""

import hashlib
import json

from informers import LabelSelector, ObjectMeta
from informers.api.apps_v1 import Deployment, DeploymentSpec
from informers.api.core_v1 import (
    ConfigMap,
    ConfigMapEnvSource,
    Container,
    EnvFromSource,
    PodSpec,
    PodTemplateSpec,
    Service,
    ServicePort,
    ServiceSpec,
)

from .resources import WebApp


def deployment_for(app: WebApp, config: ConfigMap) -> Deployment:
    labels = {"shop.example.com/webapp": app.metadata.name}
    # In the template, so that changing the ConfigMap replaces the Pods.
    digest = hashlib.sha256(json.dumps(config.data, sort_keys=True).encode()).hexdigest()
    settings = EnvFromSource(config_map_ref=ConfigMapEnvSource(name=app.spec.config_map))
    template = PodTemplateSpec(
        metadata=ObjectMeta(labels=labels, annotations={"shop.example.com/config": digest}),
        spec=PodSpec(containers=[Container(name="web", image=app.spec.image, env_from=[settings])]),
    )
    selector = LabelSelector(match_labels=labels)
    return Deployment(
        metadata=ObjectMeta(name=app.metadata.name),
        spec=DeploymentSpec(replicas=app.spec.replicas, selector=selector, template=template),
    )


def service_for(app: WebApp) -> Service:
    return Service(
        metadata=ObjectMeta(name=app.metadata.name),
        spec=ServiceSpec(
            selector={"shop.example.com/webapp": app.metadata.name},
            ports=[ServicePort(port=80, target_port=8080)],
        ),
    )
