"""The names that Kubernetes adds to OpenAPI, and the type of a schema."""

from typing import Any

Schema = dict[str, Any]

EMBEDDED = "x-kubernetes-embedded-resource"
INT_OR_STRING = "x-kubernetes-int-or-string"
LIST_KEYS = "x-kubernetes-list-map-keys"
LIST_TYPE = "x-kubernetes-list-type"
PRESERVE = "x-kubernetes-preserve-unknown-fields"
RULES = "x-kubernetes-validations"

ENVELOPE = ("apiVersion", "kind", "metadata")
"""The fields that the server keeps in every object, whatever its schema says."""


def add_check(schema: Schema, check: Schema) -> None:
    """Require values to pass `check` as well as the rest of `schema`."""
    schema["allOf"] = [*schema.get("allOf", ()), check]


def add_rule(schema: Schema, rule: dict[str, str]) -> None:
    schema[RULES] = [*schema.get(RULES, ()), rule]
