"""An asyncio framework for writing Kubernetes controllers."""

from informers.cache.cache import NotSynced
from informers.cache.changes import (
    Change,
    Changes,
    annotations_changed,
    generation_changed,
    labels_changed,
)
from informers.cache.informer import Index, Informer
from informers.cleanup import finish
from informers.client.auth import CredentialError
from informers.client.auth.proxy import proxy_for
from informers.client.errors import (
    AlreadyExists,
    ApiError,
    Conflict,
    Forbidden,
    InvalidRequest,
    NotFound,
    OutcomeUnknown,
    ProtocolError,
    Unauthorized,
    Unreachable,
)
from informers.client.scope import Fenced
from informers.cluster import Cluster, connect
from informers.controller.attempt import ReconcileLogFilter
from informers.controller.context import Context
from informers.controller.lifespans import Lifespan
from informers.controller.outcomes import Blocked, NotOwned, Terminal
from informers.controller.permissions import Permission
from informers.errors import ConfigError, InformersError, StuckWork, UsageError
from informers.manager.declarations import Controller
from informers.manager.manager import Manager
from informers.objects import (
    Condition,
    Duration,
    InvalidObject,
    Key,
    LabelSelector,
    LabelSelectorRequirement,
    ObjectMeta,
    OwnerReference,
    Quantity,
    Resource,
    ResourceStatus,
    ResourceType,
    Struct,
    Unstructured,
    controller_reference,
    field,
    find_condition,
    from_dict,
    is_dns_label,
    replace_at,
    resource_type,
    timestamp,
    to_dict,
    with_condition,
)
from informers.objects.checked import replace
from informers.schema.markers import Column, ScaleSubresource, ValidationRule
from informers.settings import read_settings
from informers.webhooks.admission import Admission, Denied

__all__ = [
    "Admission",
    "AlreadyExists",
    "ApiError",
    "Blocked",
    "Change",
    "Changes",
    "Cluster",
    "Column",
    "Condition",
    "ConfigError",
    "Conflict",
    "Context",
    "Controller",
    "CredentialError",
    "Denied",
    "Duration",
    "Fenced",
    "Forbidden",
    "Index",
    "Informer",
    "InformersError",
    "InvalidObject",
    "InvalidRequest",
    "Key",
    "LabelSelector",
    "LabelSelectorRequirement",
    "Lifespan",
    "Manager",
    "NotFound",
    "NotOwned",
    "NotSynced",
    "ObjectMeta",
    "OutcomeUnknown",
    "OwnerReference",
    "Permission",
    "ProtocolError",
    "Quantity",
    "ReconcileLogFilter",
    "Resource",
    "ResourceStatus",
    "ResourceType",
    "ScaleSubresource",
    "Struct",
    "StuckWork",
    "Terminal",
    "Unauthorized",
    "Unreachable",
    "Unstructured",
    "UsageError",
    "ValidationRule",
    "annotations_changed",
    "connect",
    "controller_reference",
    "field",
    "find_condition",
    "finish",
    "from_dict",
    "generation_changed",
    "is_dns_label",
    "labels_changed",
    "proxy_for",
    "read_settings",
    "replace",
    "replace_at",
    "resource_type",
    "timestamp",
    "to_dict",
    "with_condition",
]
