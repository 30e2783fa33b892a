"""What a WebApp's existence, and its end, should bring about."""

from informers import Blocked, Column, Context, Key, Manager, controller_reference
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import ConfigMap, Service

from .children import deployment_for, service_for
from .resources import WebApp


def setup(manager: Manager) -> None:
    """Declare the WebApp CRD and its controller."""
    manager.crd(WebApp, columns=[Column("Ready", ".status.readyReplicas")])
    apps, configs = manager.informer(WebApp), manager.informer(ConfigMap)
    services = manager.informer(Service)
    by_config = apps.index(lambda app: [Key(app.metadata.namespace, app.spec.config_map)])

    async def reconcile(app: WebApp, ctx: Context) -> None:
        config = configs.get(Key(app.metadata.namespace, app.spec.config_map))
        if config is None:
            raise Blocked("ConfigMapMissing", app.spec.config_map)  # the watch wakes us
        await ctx.apply(service_for(app))
        deployment = await ctx.apply(deployment_for(app, config))
        ready = deployment.status.ready_replicas
        ctx.set_status(ready_replicas=ready)
        if ready < app.spec.replicas:
            ctx.set_condition("Ready", False, "Starting", f"{ready} of {app.spec.replicas} ready")

    async def finalize(app: WebApp, ctx: Context) -> None:
        # Traffic stops first. Kubernetes then deletes the Deployment, as its owner is gone.
        service = services.get(app.key)
        keep = "orphan" in app.metadata.finalizers  # as after --cascade=orphan
        if service and service.metadata.controller == controller_reference(app) and not keep:
            await ctx.cluster.delete(service)
            ctx.event("Retired", "the Service was removed")

    manager.controller(
        "webapp",
        apps,
        reconcile,
        finalize=finalize,
        condition="Ready",
        workers=8,
        owns=[manager.informer(Deployment), services],
        watches={configs: lambda config: by_config.keys_for(config.key)},
    )
