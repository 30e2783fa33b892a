"""The tutorial's operator without its finalizer, for `informers run`."""

from informers import Blocked, Context, Key, Manager
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import ConfigMap, Service
from informers_examples.webapp import WebApp
from informers_examples.webapp.children import deployment_for, service_for


def setup(manager: Manager) -> None:
    manager.crd(WebApp)
    apps, configs = manager.informer(WebApp), manager.informer(ConfigMap)
    by_config = apps.index(lambda app: [Key(app.metadata.namespace, app.spec.config_map)])

    async def reconcile(app: WebApp, ctx: Context) -> None:
        config = configs.get(Key(app.metadata.namespace, app.spec.config_map))
        if config is None:
            raise Blocked("ConfigMapMissing", app.spec.config_map)
        await ctx.apply(service_for(app))
        deployment = await ctx.apply(deployment_for(app, config))
        ctx.set_status(ready_replicas=deployment.status.ready_replicas)

    manager.controller(
        "webapp",
        apps,
        reconcile,
        condition="Ready",
        workers=8,
        owns=[manager.informer(Deployment), manager.informer(Service)],
        watches={configs: lambda config: by_config.keys_for(config.key)},
    )
