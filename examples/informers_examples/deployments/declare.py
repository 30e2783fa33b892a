"""Put the reconcilers together. They share caches, and never call each other.

image-change   DeploymentConfig spec
config-change  status.latestVersion, details, answer
rollout        ReplicationControllers, hooks, status.createError
status         the rest of the status
image-stream   ImageStream status
"""

import math
from collections.abc import Collection
from datetime import timedelta

from informers import Column, ConfigError, Manager, Permission, ScaleSubresource, is_dns_label
from informers.api.core_v1 import Secret

from . import config_change, image_change, image_stream, openshift, rollout, status
from .api import DeploymentConfig
from .caches import Caches
from .image_api import ImageStream
from .registry.importer import Importer
from .registry.references import allow_list

SHARED_NAMESPACES = ("openshift",)
IMPORT_INTERVAL = 60

_CONFIG_COLUMNS = (
    Column("Revision", ".status.latestVersion"),
    Column("Desired", ".spec.replicas"),
    Column("Current", ".status.updatedReplicas"),
    Column("Available", ".status.availableReplicas"),
    Column("Cause", ".status.details.message"),
    Column("Valid", '.status.conditions[?(@.type=="Valid")].status'),
    Column("Progress", '.status.conditions[?(@.type=="Progressing")].reason'),
    Column("Paused", ".spec.paused", wide=True),
)
_STREAM_COLUMNS = (  # a column can show only one value
    Column("First tag", ".status.tags[0].tag"),
    Column("Image", ".status.tags[0].items[0].dockerImageReference"),
)


def setup(
    manager: Manager,
    *,
    allow_namespaces: Collection[str] = SHARED_NAMESPACES,
    allow_registries: Collection[str] = (),
    import_interval: float | timedelta = IMPORT_INTERVAL,
) -> None:
    """Declare the DeploymentConfig and ImageStream controllers and their CRDs.

    Args:
        allow_namespaces: Those whose ImageStreams other namespaces may follow.
        allow_registries: The only hosts, as `HOST` or `HOST:PORT`, that scheduled tags may cause
            requests to. By default none. With any, it needs to list Secrets.
        import_interval: Seconds between looks at each scheduled tag.
    """
    lists = {"allow_namespaces": allow_namespaces, "allow_registries": allow_registries}
    for option, value in lists.items():
        if isinstance(value, str):  # each of its letters would be a valid name
            raise ConfigError(f"{option} is a list of names: write [{value!r}]")
    for name in allow_namespaces:
        if not is_dns_label(name):
            raise ConfigError(f"{name!r} is not the name of a namespace")
    if isinstance(import_interval, timedelta):
        import_interval = import_interval.total_seconds()
    if not 0 < import_interval < math.inf:
        raise ConfigError(f"the import interval is seconds above 0, not {import_interval}")
    registries = allow_list(allow_registries)

    scale = ScaleSubresource(selector=".status.selector")
    manager.crd(
        DeploymentConfig,
        short_names=["dc"],
        categories=["all"],
        columns=_CONFIG_COLUMNS,
        scale=scale,
    )
    manager.crd(ImageStream, short_names=["is"], categories=["all"], columns=_STREAM_COLUMNS)
    manager.before_start(
        lambda: openshift.refuse_openshift(manager.cluster), permissions=[openshift.PERMISSION]
    )

    caches = Caches(manager, allow_namespaces)
    image_change.declare(manager, caches)
    config_change.declare(manager, caches)
    rollout.declare(manager, caches)
    status.declare(manager, caches)

    importer = Importer(caches.streams, registries, import_interval)
    importer.on_answer = image_stream.declare(manager, caches, importer).enqueue
    if registries:
        manager.key_controller(
            "image-import",
            importer.reconcile,
            source=caches.streams,
            workers=8,
            permissions=[Permission(Secret, "list", optional=True)],
        )
