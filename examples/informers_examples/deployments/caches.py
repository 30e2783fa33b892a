"""The informers that all the reconcilers share."""

from collections.abc import Callable, Collection
from typing import Any

from informers import (
    Index,
    Informer,
    InformersError,
    InvalidObject,
    Key,
    Manager,
    NotSynced,
    Resource,
    Struct,
)

from . import names
from .api import DeploymentConfig, ImageChangeParams
from .image_api import ImageStream
from .tags import TagKey, pull_spec
from .validation import image_triggers
from .versions import History, Version

Watches = dict[Informer[Any], Callable[[Any], list[Key]]]


class PodStatus(Struct):
    phase: str = ""
    reason: str = ""


class PodPhase(Resource, api="v1", kind="Pod"):
    """All that a rollout needs to know of a Pod."""

    status: PodStatus = PodStatus()

    @property
    def ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")


class Unresolved(InformersError):
    """A tag leads to no image, for now."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Caches:
    """`shared_namespaces` are those whose ImageStreams any other namespace may read."""

    def __init__(self, manager: Manager, shared_namespaces: Collection[str]) -> None:
        self._shared = frozenset(shared_namespaces)
        self.configs = manager.informer(DeploymentConfig)
        self.versions = manager.informer(Version)
        self.pods = manager.informer(PodPhase, labels=names.CONFIG_LABEL)
        self.hook_pods = manager.informer(PodPhase, labels=names.HOOK_FOR)
        self.streams = self._shared_streams = manager.informer(ImageStream)
        confined = manager.namespace or manager.namespaces is not None
        self._outside = self._shared - {manager.namespace} if confined else frozenset()
        if self._outside:
            self._shared_streams = manager.informer(ImageStream, namespaces=sorted(self._outside))
        self._versions_of = self.versions.index(self.config_of)
        self._pods_of = self.pods.index(_owners)
        self._hook_pods_of = self.hook_pods.index(_owners)
        self._followers = self.configs.index(_followed_streams)

    @staticmethod
    def config_of(obj: Version | PodPhase) -> list[Key]:
        """The DeploymentConfig that a version or a Pod says it belongs to."""
        noted = obj.metadata.annotations.get(names.CONFIG_NAME)
        name = obj.config_name if isinstance(obj, Version) else noted
        return [Key(obj.metadata.namespace, name)] if name else []

    def stream_watches(self, readers: Index[Key, Any]) -> Watches:
        """For `watches=`: a stream wakes the objects that `readers` has under its key."""
        informers = (self.streams, self._shared_streams)
        return dict.fromkeys(informers, lambda stream: readers.keys_for(stream.key))

    @property
    def config_watches(self) -> Watches:
        """For `watches=`: a DeploymentConfig is woken by its versions and its triggers' streams."""
        return {self.versions: self.config_of, **self.stream_watches(self._followers)}

    def history(self, config: DeploymentConfig) -> History:
        return History.of(config, self._versions_of.get(config.key))

    def pods_of(self, version: Version) -> list[PodPhase]:
        return self._pods_of.get(version.metadata.uid)

    def hook_pods_of(self, version: Version) -> list[PodPhase]:
        return self._hook_pods_of.get(version.metadata.uid)

    def stream(self, key: Key, reader: str) -> ImageStream:
        """The stream, if the namespace `reader` may read it. Raises `Unresolved`."""
        if key.namespace != reader and key.namespace not in self._shared:
            raise Unresolved(
                "NamespaceNotAllowed",
                f"ImageStreams in {key.namespace!r} are not shared: "
                "the controller needs --allow-namespace for it",
            )
        streams = self._shared_streams if key.namespace in self._outside else self.streams
        try:
            stream = streams.get(key)
        except (NotSynced, InvalidObject) as error:
            raise Unresolved("StreamUnreadable", str(error)) from None
        if stream is None:
            raise Unresolved("ImageNotFound", f"there is no ImageStream {key}")
        return stream

    def image_for(self, trigger: ImageChangeParams, namespace: str) -> str:
        """Where the trigger's tag points now. Raises `Unresolved`."""
        key = TagKey.of(trigger.from_, namespace)
        if image := pull_spec(self.stream(key.stream, namespace), key.tag):
            return image
        raise Unresolved("ImageNotFound", f"the tag {key} has no image")

    def unresolved(self, config: DeploymentConfig) -> Unresolved | None:
        """What is wrong with the first trigger whose tag points nowhere."""
        try:
            for trigger in image_triggers(config.spec):
                self.image_for(trigger, config.metadata.namespace)
        except Unresolved as error:
            return error
        return None


def _owners(pod: PodPhase) -> list[str]:
    return [owner.uid for owner in pod.metadata.owner_references]


def _followed_streams(config: DeploymentConfig) -> set[Key]:
    namespace = config.metadata.namespace
    return {TagKey.of(each.from_, namespace).stream for each in image_triggers(config.spec)}
