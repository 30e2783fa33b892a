"""What webhooks add to an operator's manifests."""

from informers.install.plan import Plan
from informers.install.rbac import Manifest
from informers.webhooks.configurations import configuration, crd_of
from informers.webhooks.site import NAME_LABEL, PORT, SERVICE_PORT, Site


def with_webhooks(plan: Plan, documents: list[Manifest]) -> list[Manifest]:
    """`documents`, with the conversion stanzas in their CRDs and the port in their Deployment.

    The configurations come last, so that they cannot refuse anything that is applied with them.
    """
    if (site := plan.webhook_site()) is None:
        return documents
    webhooks = plan.webhooks
    converted = {str(kind.type): crd_of(kind, site) for kind in webhooks.converted}
    found = []
    for document in documents:
        if document["kind"] == "CustomResourceDefinition":
            document = converted.get(document["metadata"]["name"], document)
        elif document["kind"] == "Deployment":
            _serve_in(document["spec"]["template"]["spec"], site, webhooks.settings.certs)
        found.append(document)
    configurations = [configuration(webhooks, role, site) for role in webhooks.roles]
    return [*found, _service(site), _disruption_budget(site), *configurations]


def _serve_in(pod: Manifest, site: Site, certs: str | None) -> None:
    container = pod["containers"][0]
    container["args"].append(f"--webhook-service={site.namespace}/{site.name}")
    container["ports"].append({"name": "webhooks", "containerPort": PORT})
    # Writes are refused while no replica is ready, so readiness has to be noticed soon.
    container["readinessProbe"]["periodSeconds"] = 2
    if certs is not None:
        volume = {"name": "webhook-certs", "secret": {"secretName": site.secret.name}}
        mount = {"name": "webhook-certs", "mountPath": certs, "readOnly": True}
        pod.setdefault("volumes", []).append(volume)
        container.setdefault("volumeMounts", []).append(mount)


def _service(site: Site) -> Manifest:
    # A named port leaves out the Pods of an older release that has no webhooks.
    port = {"name": "webhooks", "port": SERVICE_PORT, "targetPort": "webhooks"}
    spec = {"selector": {NAME_LABEL: site.name}, "ports": [port]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": _metadata(site), "spec": spec}


def _disruption_budget(site: Site) -> Manifest:
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": _metadata(site),
        "spec": {
            "selector": {"matchLabels": {NAME_LABEL: site.name}},
            "maxUnavailable": 1,
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
        },
    }


def _metadata(site: Site) -> Manifest:
    return {"name": site.name, "namespace": site.namespace, "labels": {NAME_LABEL: site.name}}
