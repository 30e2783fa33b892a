"""The whole conversion: Templates first, then each object, then the Routes among them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from informers import ConfigError, InvalidObject, Struct, from_dict

from .fields import cleaned
from .kinds import current
from .notes import NoEquivalent, Object, Say
from .processing import Processor
from .routes import Services, http_routes

_LISTS = ("List", "Config")


class Conversion(NamedTuple):
    objects: list[Object]
    notes: list[str]


class _Name(Struct):
    name: str = ""


class _Head(Struct):
    kind: str
    api_version: str = "v1"
    metadata: _Name = _Name()


def convert(
    files: Mapping[str, Sequence[Object]], parameters: Mapping[str, str], gateway: str = ""
) -> Conversion:
    """`files` has each file's documents by its name. Raises `ConfigError` for bad input."""
    notes, processor = list[str](), Processor(parameters)

    @contextmanager
    def about(file: str, obj: Object) -> Iterator[Say]:
        label = f"{file}: an object"
        try:
            head = from_dict(_Head, {k: v for k, v in obj.items() if v is not None})
            label = f"{file}: {head.kind} {head.metadata.name}".rstrip()
            yield lambda remark: notes.append(f"{label}: {remark}")
        except NoEquivalent as reason:
            notes.append(f"{label} is left out: {reason}")
        except (ConfigError, InvalidObject) as error:
            raise ConfigError(f"{label}: {error}") from None

    found = list[tuple[str, Object]]()
    for file, documents in files.items():
        if not documents:
            raise ConfigError(f"{file} holds no objects")
        for document in documents:
            with about(file, document) as say:
                inside = processor.objects(document, say) if _is_template(document) else [document]
                found += [(file, each) for each in _unwrapped(inside)]
    processor.refuse_unused()

    ready = list[tuple[str, Object]]()
    for file, obj in found:
        with about(file, obj) as say:
            ready.append((file, cleaned(current(obj, say), say)))

    objects, services = list[Object](), Services(obj for _, obj in ready)
    for file, obj in ready:
        with about(file, obj) as say:
            is_route = obj["apiVersion"] == "route.openshift.io/v1"
            objects += http_routes(obj, gateway, services, say) if is_route else [obj]
    return Conversion(objects, notes)


def _is_template(obj: Object) -> bool:
    api = obj.get("apiVersion") or "v1"
    return obj["kind"] == "Template" and api in ("v1", "template.openshift.io/v1")


def _unwrapped(objects: object) -> Iterator[Object]:
    if not isinstance(objects, list) or not all(isinstance(each, dict) for each in objects):
        raise ConfigError("expected a list of objects")
    for obj in objects:
        yield from _unwrapped(obj.get("items") or []) if obj.get("kind") in _LISTS else [obj]
