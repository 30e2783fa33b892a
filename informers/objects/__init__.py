"""Values: objects, their keys, selectors and conditions. Nothing here does I/O."""

from informers.objects.conditions import (
    Condition,
    ResourceStatus,
    find_condition,
    timestamp,
    with_condition,
)
from informers.objects.convert import InvalidObject, from_dict, to_dict
from informers.objects.key import Key, is_dns_label
from informers.objects.metadata import ObjectMeta, OwnerReference
from informers.objects.resource import Resource, ResourceType, controller_reference, resource_type
from informers.objects.selectors import LabelSelector, LabelSelectorRequirement
from informers.objects.struct import Struct, field, quantity, replace
from informers.objects.unstructured import Unstructured

__all__ = [
    "Condition",
    "InvalidObject",
    "Key",
    "LabelSelector",
    "LabelSelectorRequirement",
    "ObjectMeta",
    "OwnerReference",
    "Resource",
    "ResourceStatus",
    "ResourceType",
    "Struct",
    "Unstructured",
    "controller_reference",
    "field",
    "find_condition",
    "from_dict",
    "is_dns_label",
    "quantity",
    "replace",
    "resource_type",
    "timestamp",
    "to_dict",
    "with_condition",
]
