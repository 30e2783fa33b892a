"""What the operator has asked of the server in one run."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from informers.check.leaks import Secrets
from informers.check.leaves import dotted, flatten
from informers.check.messages import Json, Kind
from informers.check.reference import Reference
from informers.check.relay import Exchange
from informers.check.states import Namer
from informers.check.symptoms import Symptom, symptom
from informers.testing import RecordedRequest

_NO_RIGHT = re.compile(r"is forbidden: User .* cannot |attempting to grant RBAC permissions")
_WITNESS = "witness.informers/"
_WRITES_SHOWN, _WRITES_AFTER_THE_FAULT = 6, 2
_FAULTS = {
    "kill-before": "  <- killed before this",
    "kill-after": "  <- killed after this",
    "lose": "  <- response lost",
    "409": "  <- answered with 409",
    "500": "  <- answered with 500",
}


class Address(NamedTuple):
    kind: Kind
    namespace: str
    name: str

    @property
    def url(self) -> str:
        return self.kind.path(self.namespace, self.name)


class Action(NamedTuple):
    """A write, in terms that are the same in every run."""

    verb: str
    kind: str
    name: str
    subresource: str

    def __str__(self) -> str:
        return f"{self.verb} {self.kind}{self.subresource and '/'}{self.subresource} {self.name}"


class Journal:
    def __init__(
        self, namer: Namer, reference: Reference, secrets: Secrets, conditions: list[str]
    ) -> None:
        """`conditions` are those that the controllers keep, which a daemon only passes on."""
        self._namer, self._reference, self._secrets = namer, reference, secrets
        self._conditions = {f"[{each}]" for each in conditions}
        self.writes: list[Exchange] = []
        """Apart from Events, and the witnesses that are the framework's own."""
        self.created: dict[Address, Exchange] = {}
        self.watched: set[str] = set()
        self.namespaces_read: dict[str, set[tuple[str, str]]] = {}
        """With the group and the plural of each kind that was read there."""
        self.namespaces_written: set[str] = set()
        self.missing_namespaces: set[str] = set()
        self._kinds: dict[tuple[str, str], str] = {}
        self._prefixes: dict[tuple[str, str], str] = {}
        self._forbidden: list[Exchange] = []
        self._shown: list[tuple[str, Exchange]] = []

    def know(self, kind: Kind) -> None:
        self._kinds[kind.group, kind.plural] = kind.kind

    def add(self, exchange: Exchange) -> None:
        request, answer = exchange.request, exchange.answer
        if request.status == 403 and (request.verb == "watch" or _NO_RIGHT.search(str(answer))):
            self._forbidden.append(exchange)
        if not request.is_write:
            read = self.namespaces_read.setdefault(request.namespace, set())
            read.update([(request.group, request.resource)] * bool(request.resource))
            is_witness = _WITNESS in request.query.get("labelSelector", "")
            if request.verb == "watch" and exchange.has_landed and not is_witness:
                self.watched.add(request.resource)
            self._excuse_the_other_read(exchange)
            return
        if request.status == 404 and answer.get("details", {}).get("kind") == "namespaces":
            self.missing_namespaces.update(filter(None, [request.namespace]))
        if request.resource == "events":
            self._shown.append(("an Event", exchange))
            return
        self.namespaces_written.add(request.namespace)
        if request.status == 201 and not request.subresource and "metadata" in answer:
            self._note_creation(exchange)
        if not self.is_for_a_witness(exchange):
            self.writes.append(exchange)
            self._note_content(exchange)

    def is_for_a_witness(self, exchange: Exchange) -> bool:
        request = exchange.request
        if request.resource != "controllerrevisions":
            return False
        made = (e.sent for a, e in self.created.items() if a.name == request.name)
        labels = (each.get("metadata", {}).get("labels", ()) for each in (exchange.sent, *made))
        return any(name.startswith(_WITNESS) for each in labels for name in each)

    def action(self, exchange: Exchange) -> Action:
        kind, name = self._object(exchange)
        request = exchange.request
        verb = "apply" if request.verb == "patch" and "kind" in exchange.sent else request.verb
        return Action(verb, kind, self._reference.name_of(kind, name), request.subresource)

    def story(self, exchange: Exchange) -> str:
        origin, status = exchange.origin, exchange.request.status or 0
        place = f", at {origin.place}" if origin and origin.place else ""
        end = _FAULTS.get(exchange.fault or "") or f"  ({status})" * (status >= 400)
        return f"{self.action(exchange)}{place}{end}"

    def last_writes(self, end: int | None) -> list[str]:
        """The stories of the writes before `end`, up to a few after the first fault."""
        writes = [each for each in self.writes[:end] if not each.is_background]
        faults = (n + 1 + _WRITES_AFTER_THE_FAULT for n, each in enumerate(writes) if each.fault)
        stories = map(self.story, writes[: next(faults, None)])
        counted = ((story, len(list(same))) for story, same in itertools.groupby(stories))
        return [story + f", {n} times" * (n > 1) for story, n in counted][-_WRITES_SHOWN:]

    def names_created(self) -> set[tuple[str, str]]:
        """The kind and name of all that reconciles have made, even if it is gone again."""
        made = (each for each in self.created.values() if not each.is_background)
        return {self._object(each) for each in made if not self.is_for_a_witness(each)}

    def lacking_rights(self, *, reads_are_hints: bool) -> Iterator[Symptom]:
        for exchange in self._forbidden:
            request, origin = exchange.request, exchange.origin
            what = "/".join(filter(None, [request.resource, request.subresource]))
            place = f", at {origin.place}" if origin and origin.place else ""
            verbs = '"list", "watch"' if request.verb in ("list", "watch") else f'"{request.verb}"'
            more = f', subresource="{request.subresource}"' * bool(request.subresource)
            kind = self._object(exchange)[0]
            kind = f"<the class of {kind}>" if kind == request.resource else kind
            line = f"it may not {request.verb} {what}{place}"
            fix = f"Declare it: permissions=[Permission({kind}, {verbs}{more})]."
            if "attempting to grant" in str(exchange.answer):
                line += ": they grant rights that it lacks itself"
                fix = "Declare those rights too, or the verbs escalate and bind."
            is_hint = reads_are_hints and not request.is_write
            yield symptom("undeclared-permission", line, what, is_hint=is_hint, fix=fix)

    def leaks(self) -> Iterator[Symptom]:
        for where, exchange in self._shown:
            part = exchange.sent.get("status", exchange.sent)
            for name in self._secrets.found_in(msgspec.json.encode(part).decode()):
                leaves = flatten(part).items()
                paths = (p for p, value in leaves if name in self._secrets.found_in(str(value)))
                at = next((f", in {dotted(each)}" for each in paths), "")
                yield symptom("secret-leak", f"{name} is in {where}{at}", exchange.request.resource)

    def _object(self, exchange: Exchange) -> tuple[str, str]:
        request, sent = exchange.request, exchange.sent
        kind = self._kinds.get((request.group, request.resource))
        kind = kind or (not request.subresource and sent.get("kind")) or request.resource
        prefix = self._prefixes.get((request.resource, request.name), "")
        prefix = prefix if request.name else sent.get("metadata", {}).get("generateName", "")
        return kind, self._namer.name(request.namespace, request.name, prefix)

    def _note_creation(self, exchange: Exchange) -> None:
        request, answer = exchange.request, exchange.answer
        metadata = answer["metadata"]
        kind = Kind(answer["apiVersion"], answer["kind"], request.resource, bool(request.namespace))
        self.know(kind)
        self.created[Address(kind, request.namespace, metadata["name"])] = exchange
        self._prefixes[request.resource, metadata["name"]] = metadata.get("generateName", "")

    def _note_content(self, exchange: Exchange) -> None:
        kind, name = self._object(exchange)
        if kind == "Secret":
            self._secrets.add(exchange.answer if exchange.has_landed else exchange.sent, name)
        elif "status" in exchange.sent and exchange.has_landed:
            self._shown.append((f"the status of {kind} {name}", exchange))
        if exchange.is_background:
            self._excuse_fields(kind, name, exchange.sent)

    def _excuse_fields(self, kind: str, name: str, sent: Json) -> None:
        """Nothing says when a daemon or a task has finished, so what it sets cannot be compared."""
        for path in flatten(sent):
            if path[:2] == ("status", "conditions"):
                if self._conditions.isdisjoint(path[2:3]):
                    self._reference.mark_restless(kind, name, path[:3])
            else:
                self._reference.mark_restless(kind, name, path[:2] if path[0] == "status" else path)

    def _excuse_the_other_read(self, exchange: Exchange) -> None:
        """The framework reads one object with `get` or with `list`, whichever it may."""
        request = exchange.request
        if self._forbidden and request.status in (200, 404) and _reads_one(request):
            self._forbidden = [
                each
                for each in self._forbidden
                if not (each.request.resource == request.resource and _reads_one(each.request))
            ]


def _reads_one(request: RecordedRequest) -> bool:
    is_by_name = "metadata.name=" in request.query.get("fieldSelector", "")
    return request.verb == "get" or (request.verb == "list" and is_by_name)
