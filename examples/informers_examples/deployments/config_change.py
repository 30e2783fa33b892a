"""The config-change reconciler. It alone raises `status.latestVersion`, and answers requests."""

from informers import Context, Manager, Permission

from .api import Answer, DeploymentConfig
from .caches import Caches
from .causes import MANUAL, triggered
from .images import wanted_spec
from .origins import lacks_origin
from .requests import pending_request


def declare(manager: Manager, caches: Caches) -> None:
    async def reconcile(config: DeploymentConfig, ctx: Context) -> None:
        if lacks_origin(config) or wanted_spec(config, caches) != config.spec:
            return  # the object is about to change, and one change must give one version
        history, request = caches.history(config), pending_request(config, caches)
        number = history.latest_number + 1
        if history.highest_number > history.latest_number:
            ctx.set_status(latest_version=history.highest_number)
        elif request is None:
            if details := triggered(config, history):
                ctx.set_status(latest_version=number, details=details)
        elif request.refusal:
            ctx.set_status(answer=Answer(request=request.text, refusal=request.refusal))
            ctx.event("RequestRefused", request.refusal, warning=True)
        else:
            # Even if the latest version seems not to exist: its creation may be under way.
            answer = Answer(request=request.text, version=number)
            ctx.set_status(latest_version=number, details=MANUAL, answer=answer)

    manager.controller(
        "config-change",
        caches.configs,
        reconcile,
        workers=4,
        watches=caches.config_watches,
        permissions=[Permission(DeploymentConfig, "patch", subresource="status")],
    )
