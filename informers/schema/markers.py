"""What a CRD can say beyond the types of its fields."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal


@dataclass(frozen=True)
class ValidationRule:
    """A CEL expression that the server requires to be true. It uses JSON's field names.

    Put it on a field, `Annotated[str, ValidationRule("self == oldSelf", "cannot change")]`, or on
    a whole class, as an unannotated attribute of any name that holds one rule or a tuple of them.
    `message`, or the CEL `message_expression`, is what a refused user reads.
    """

    rule: str
    message: str = ""
    _: KW_ONLY
    message_expression: str = ""


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`: `Column("Ready", ".status.readyReplicas")`.

    `path` is a JSONPath in JSON's field names. `type` defaults to that of the field.
    A `wide` column shows only with `-o wide`.
    """

    name: str
    path: str
    _: KW_ONLY
    type: Literal["string", "integer", "number", "boolean", "date"] | None = None
    description: str = ""
    wide: bool = False


@dataclass(frozen=True, kw_only=True)
class ScaleSubresource:
    """The scale subresource, used by `kubectl scale` and autoscalers. Each value is a path.

    `selector` names a string that holds a label selector; a HorizontalPodAutoscaler needs it.
    """

    spec_replicas: str = ".spec.replicas"
    status_replicas: str = ".status.replicas"
    selector: str | None = None
