"""A kind whose CRD, as release 0.1.0 made it, is recorded in `released_crd.json`."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from msgspec import Meta

from informers import Resource, ResourceStatus, Struct, ValidationRule
from informers.api.core_v1 import ResourceRequirements


class Window(Struct):
    opens: int = 8
    closes: int = 17

    ordered = ValidationRule("self.opens < self.closes")


class Login(Struct):
    port: int = 22
    user: str = ""

    named = ValidationRule("has(self.user)")


class Line(Struct):
    price: Annotated[float, Meta(multiple_of=0.25, ge=0.5, lt=99.5)]
    stock: Mapping[Literal["north", "south"], int] = {}


class DepotSpec(Struct):
    size: Literal["small", "large"] | None
    label: bool | str
    docks: int | None = 4
    seal: Annotated[bytes, Meta(min_length=4, max_length=8)] | None = None
    opened: date | None = None
    audited: datetime | None = None
    serial: UUID | None = None
    due: int | date = 0
    doors: Literal[1, 2] | str = 1
    staff: Mapping[Literal["day", "night"], int] = {}
    notes: Mapping[Annotated[str, Meta(max_length=5)], Any] = {}
    crates: Mapping[UUID, int] = {}
    routes: str | Sequence[str] = ()
    lines: Sequence[Line] = ()
    window: Window = Window()
    login: Login = Login()
    resources: ResourceRequirements = ResourceRequirements()


class Depot(Resource, api="released.example.com/v1"):
    spec: DepotSpec
    status: ResourceStatus = ResourceStatus()
