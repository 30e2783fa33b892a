"""Answer for the webhooks of another release of the operator.

During a rollout or after a rollback, the configurations and some replicas are of different
releases. Each replica then goes on applying the rules of its own.
"""

from typing import Any

import msgspec

from informers.client.client import Client
from informers.errors import InformersError
from informers.objects.convert import encode
from informers.webhooks.configurations import configuration
from informers.webhooks.conversion import convert
from informers.webhooks.declared import CONFIGURATIONS, Webhooks
from informers.webhooks.handlers import Handler, Role
from informers.webhooks.patches import json_patch, patched
from informers.webhooks.review import Request, Verdict, review
from informers.webhooks.site import Site
from informers.webhooks.trust import Target

Json = dict[str, Any]


class NoAnswer(InformersError):
    """This replica cannot tell what its release would decide, so the failure policy must."""


class StandIns:
    def __init__(self, client: Client, webhooks: Webhooks, site: Site) -> None:
        self._client, self._webhooks, self._site = client, webhooks, site

    async def find(self, role: Role, name: str) -> Handler | None:
        """Our handler that the webhook `name` replaces, or None if it replaces none.

        The configuration is read anew, as the server may follow it before our watch does.
        """
        live = await Target(CONFIGURATIONS[role], self._site.configuration).read(self._client)
        theirs = {each["name"]: each for each in (live.get("webhooks") or () if live else ())}
        if name not in theirs:
            raise NoAnswer("there is no such webhook")
        ours = {e["name"]: e for e in configuration(self._webhooks, role, self._site)["webhooks"]}
        kinds = _kinds_of(theirs[name])
        uncalled = [e for n, e in ours.items() if n not in theirs and _kinds_of(e) == kinds]
        unknown = [e for n, e in theirs.items() if n not in ours]
        replaced = {}
        for entry in uncalled:
            alike = (e for e in unknown if e["name"] not in replaced and _hear_alike(e, entry))
            if (successor := next(alike, None)) is None:
                # Passing the write would skip a rule that both releases may have.
                raise NoAnswer(f"this replica has {entry['name']}, with other options, instead")
            replaced[successor["name"]] = entry["name"]
        return next((h for h in self._webhooks.handlers if h.name == replaced.get(name)), None)


def _kinds_of(entry: Json) -> set[tuple[str, str]]:
    return {
        (group, resource.partition("/")[0])
        for rule in entry.get("rules", ())
        for group in rule["apiGroups"]
        for resource in rule["resources"]
    }


def _hear_alike(first: Json, second: Json) -> bool:
    def scope(entry: Json) -> list[Any]:
        rules = [(r["apiGroups"], r["resources"], r["operations"]) for r in entry.get("rules", ())]
        filters = ("namespaceSelector", "objectSelector", "matchConditions")
        return [rules, *(entry.get(each) or None for each in filters)]

    return scope(first) == scope(second)


async def review_in_any_version(webhooks: Webhooks, handler: Handler, request: Request) -> Verdict:
    """Another release may declare the handler on another version, which the server then sends."""
    sent, wanted = request.kind, handler.kind
    if sent is None or sent.kind != wanted.kind or sent.version == wanted.version:
        return await review(handler, request)
    kind = next((each for each in webhooks.kinds if str(each.type) == str(wanted)), None)
    if kind is None:
        raise NoAnswer(f"this replica reads {wanted.version}, not {sent.version}")

    def in_version(obj: Any, api: str) -> Any:
        try:
            return obj and convert(kind, obj, api)
        except Exception as error:  # Its text may hold a secret.
            why = f"cannot convert between {sent.version} and {wanted.version}"
            raise NoAnswer(f"{why}: {type(error).__name__}") from None

    given, given_old = map(msgspec.json.decode, (request.object, request.old_object))
    obj, old = in_version(given, wanted.api), in_version(given_old, wanted.api)
    converted = msgspec.structs.replace(
        request, object=msgspec.Raw(encode(obj)), old_object=msgspec.Raw(encode(old))
    )
    verdict = await review(handler, converted)
    if patch := verdict.response.get("patch"):
        changed = patched(msgspec.json.decode(converted.object), msgspec.json.decode(patch))
        changed = in_version(changed, given["apiVersion"])
        verdict.response["patch"] = encode(list(json_patch(given, changed)))
    return verdict
