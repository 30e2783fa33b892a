"""All the custom kinds and admission handlers of one manager, and the rights that they need."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from informers.controller.permissions import Permission
from informers.errors import UsageError
from informers.objects import LabelSelector, Resource, ResourceType, resource_type
from informers.objects.resource import describe_kind
from informers.webhooks.handlers import (
    AdmissionOptions,
    Function,
    Handler,
    Role,
    as_label,
    declare_handler,
)
from informers.webhooks.site import Site, WebhookSettings
from informers.webhooks.versions import CustomKind

_ADMISSION = "admissionregistration.k8s.io/v1"
CONFIGURATIONS: dict[Role, ResourceType] = {
    "mutate": describe_kind(_ADMISSION, "MutatingWebhookConfiguration", None, None),
    "validate": describe_kind(_ADMISSION, "ValidatingWebhookConfiguration", None, None),
}
CRDS = describe_kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, None)
SECRETS = describe_kind("v1", "Secret", None, None)


@dataclass
class Webhooks:
    settings: WebhookSettings = field(default_factory=WebhookSettings)
    namespaces: Sequence[str] | LabelSelector | None = None
    """Those to which the manager is limited."""
    kinds: list[CustomKind] = field(default_factory=list)
    handlers: list[Handler] = field(default_factory=list)

    @property
    def converted(self) -> list[CustomKind]:
        return [kind for kind in self.kinds if kind.needs_webhook]

    @property
    def need_server(self) -> bool:
        return bool(self.handlers or self.converted)

    @property
    def roles(self) -> list[Role]:
        return [role for role in CONFIGURATIONS if any(h.role == role for h in self.handlers)]

    def site(self, namespace: str) -> Site:
        """The name is the same from run to run, so a start replaces what a killed process left."""
        name = self.handlers[0].name if self.handlers else str(self.converted[0].type)
        return self.settings.site(as_label(name), namespace)

    def add_handler(
        self, role: Role, cls: type, function: Function, options: AdmissionOptions
    ) -> None:
        taken = {handler.name for handler in self.handlers}
        self.handlers.append(declare_handler(role, cls, function, options, taken))

    def add_kind(self, cls: type[Resource], crd: dict[str, Any]) -> None:
        if (known := self._find(cls)) is None:
            self.kinds.append(CustomKind(cls, crd))
        elif known.storage is cls and not known.others:
            known.crd = crd
        else:
            raise UsageError(
                f"crd() has already declared {known.type}, with {known.storage.__name__} as the "
                "stored version. Add another version with manager.version()"
            )

    def kind_of(self, cls: type[Resource]) -> CustomKind:
        if (known := self._find(cls)) is None:
            about = resource_type(cls)
            raise UsageError(
                f"{cls.__name__} is a version of the kind {about.kind} in {about.group}, which has "
                "no stored version. Call manager.crd() first, and give both classes the same kind="
            )
        return known

    def permissions(self, site: Site) -> Iterator[Permission]:
        """To keep the certificate and each `caBundle`. Every right is limited to one name."""
        verbs = ("get", "list", "watch", "patch")
        if self.settings.certs is None:
            namespace, name = site.secret
            yield Permission(SECRETS, *verbs, "create", namespace=namespace, names=[name])
        for role in self.roles:
            yield Permission(CONFIGURATIONS[role], *verbs, names=[site.configuration])
        for kind in self.converted:
            yield Permission(CRDS, *verbs, names=[str(kind.type)])

    def permissions_to_register(self, site: Site) -> Iterator[Permission]:
        for kind in (CONFIGURATIONS[role] for role in self.roles):
            yield Permission(kind, "create")
            if not site.in_cluster:
                yield Permission(kind, "delete", names=[site.configuration])

    def _find(self, cls: type) -> CustomKind | None:
        about = resource_type(cls)
        ours = (each for each in self.kinds if each.type.group == about.group)
        same = (k for k in ours if k.type.kind == about.kind or k.type.plural == about.plural)
        return next(same, None)
