"""The objects that tell the API server to call us. None of them holds a `caBundle`."""

import json
from typing import Any

from informers.objects import LabelSelector, to_dict
from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.webhooks.declared import CONFIGURATIONS, Webhooks
from informers.webhooks.handlers import Handler, Role, checked_selector
from informers.webhooks.site import NAME_LABEL, Site
from informers.webhooks.versions import CustomKind

Json = dict[str, Any]
NAMESPACE_NAME = "kubernetes.io/metadata.name"
_NAMED_AFTER_THE_OPERATOR = (
    "deployments", "endpoints", "poddisruptionbudgets", "rolebindings", "roles", "serviceaccounts",
    "services",
)  # fmt: skip


def crd_of(kind: CustomKind, site: Site) -> Json:
    if not kind.needs_webhook:
        return kind.crd
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": site.client_config(kind.path)}
    conversion = {"strategy": "Webhook", "webhook": webhook}
    return {**kind.crd, "spec": {**kind.crd["spec"], "conversion": conversion}}


def configuration(webhooks: Webhooks, role: Role, site: Site) -> Json:
    kind = CONFIGURATIONS[role]
    return {
        "apiVersion": kind.api,
        "kind": kind.kind,
        "metadata": {"name": site.configuration, "labels": {NAME_LABEL: site.name}},
        "webhooks": [_entry(h, webhooks, site) for h in webhooks.handlers if h.role == role],
    }


def _entry(handler: Handler, webhooks: Webhooks, site: Site) -> Json:
    kind = handler.kind
    rule = {
        "apiGroups": [kind.group],
        "apiVersions": [kind.version],
        "resources": [f"{kind.plural}/{each}".rstrip("/") for each in handler.subresources],
        "operations": handler.operations,
    }
    entry = {
        "name": handler.name,
        "clientConfig": site.client_config(handler.path),
        "rules": [rule],
        "matchPolicy": "Equivalent",
        "failurePolicy": handler.failure_policy,
        "timeoutSeconds": handler.timeout,
        "sideEffects": "NoneOnDryRun",
        "admissionReviewVersions": ["v1"],
    }
    is_built_in = any(api.rpartition("/")[0] == kind.group for api, _ in BUILTIN_KINDS)
    scopes = [each for each in (webhooks.namespaces, handler.namespaces) if each is not None]
    tests = [test for scope in scopes for test in _namespace_tests(scope)]
    spared = []
    if is_built_in and webhooks.namespaces is None and not isinstance(handler.namespaces, list):
        spared = [*dict.fromkeys(["kube-system", *([site.namespace] if site.in_cluster else [])])]
        tests.append({"key": NAMESPACE_NAME, "operator": "NotIn", "values": spared})
    if tests:
        entry["namespaceSelector"] = {"matchExpressions": tests}
    if handler.labels.match_expressions:
        entry["objectSelector"] = to_dict(handler.labels)
    conditions = dict(handler.match_conditions)
    already_spared = kind.namespaced and site.namespace in spared
    if is_built_in and not already_spared and (own := _own_objects(handler, webhooks, site)):
        conditions["informers/not-its-own"] = f"!({own})"
    if conditions:
        entry["matchConditions"] = [{"name": k, "expression": v} for k, v in conditions.items()]
    return entry


def _namespace_tests(scope: Any) -> list[Json]:
    if isinstance(scope, LabelSelector):
        return list(map(to_dict, checked_selector(scope).match_expressions))
    return [{"key": NAMESPACE_NAME, "operator": "In", "values": sorted(scope)}]


def _own_objects(handler: Handler, webhooks: Webhooks, site: Site) -> str | None:
    """A CEL test for the objects that must be writable while no replica answers.

    No label alone makes an object exempt, as anyone could add it.
    """
    plural, name = handler.kind.plural, site.name
    if plural == "customresourcedefinitions" and webhooks.kinds:
        return f"request.name in {json.dumps([str(kind.type) for kind in webhooks.kinds])}"
    if plural == "secrets":
        test = f"request.name == '{site.secret.name}'"
    elif not site.in_cluster:
        return None
    elif plural in _NAMED_AFTER_THE_OPERATOR:
        test = f"request.name == '{name}'"
    elif plural == "configmaps":  # No Pod starts before it can mount this one.
        test = "request.name == 'kube-root-ca.crt'"
    elif plural == "leases":
        test = f"request.userInfo.username == 'system:serviceaccount:{site.namespace}:{name}'"
    elif plural == "pods":
        runs_as_us = _of_each_object(f"o.?spec.?serviceAccountName.orValue('') == '{name}'")
        is_ours = f"request.kind.kind == 'Pod' ? {runs_as_us}"
        # A Binding holds nothing of its Pod but the name.
        test = f"({is_ours} : request.kind.kind == 'Binding' && request.name.startsWith('{name}-'))"
    elif plural == "replicasets":
        account = "o.?spec.?template.?spec.?serviceAccountName.orValue('')"
        test = _of_each_object(f"{account} == '{name}'")
    elif plural == "endpointslices":
        service = "o.?metadata.?labels[?'kubernetes.io/service-name'].orValue('')"
        test = _of_each_object(f"{service} == '{name}'")
    else:
        return None
    if plural in ("secrets", "configmaps", *_NAMED_AFTER_THE_OPERATOR):
        test = f"has(request.name) && {test}"  # A name that is to be generated is absent.
    return f"request.namespace == '{site.namespace}' && {test}"


def _of_each_object(test: str) -> str:
    return f"[object, oldObject].all(o, o == null || {test})"
