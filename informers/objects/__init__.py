"""Values: objects, their keys, selectors and conditions. Nothing here does I/O."""

from informers.objects.conditions import (
    Condition,
    ResourceStatus,
    find_condition,
    timestamp,
    with_condition,
)
from informers.objects.convert import InvalidObject, from_dict, to_dict
from informers.objects.durations import Duration
from informers.objects.key import Key, is_dns_label
from informers.objects.metadata import ObjectMeta, OwnerReference
from informers.objects.nested import replace_at
from informers.objects.quantities import Quantity
from informers.objects.resource import Resource, ResourceType, controller_reference, resource_type
from informers.objects.secret_values import SecretValues
from informers.objects.selectors import LabelSelector, LabelSelectorRequirement
from informers.objects.struct import Struct, field, quantity, replace
from informers.objects.unstructured import Unstructured

__all__ = [
    "Condition",
    "Duration",
    "InvalidObject",
    "Key",
    "LabelSelector",
    "LabelSelectorRequirement",
    "ObjectMeta",
    "OwnerReference",
    "Quantity",
    "Resource",
    "ResourceStatus",
    "ResourceType",
    "SecretValues",
    "Struct",
    "Unstructured",
    "controller_reference",
    "field",
    "find_condition",
    "from_dict",
    "is_dns_label",
    "quantity",
    "replace",
    "replace_at",
    "resource_type",
    "timestamp",
    "to_dict",
    "with_condition",
]
