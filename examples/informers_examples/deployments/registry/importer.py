"""Ask about each scheduled tag in its turn, and remember the answers. It writes nothing."""

import asyncio
import random
from collections.abc import Callable
from typing import NamedTuple

from informers import Context, Forbidden, Informer, InformersError, Key

from ..image_api import ImageStream, TagReference
from .client import ImportFailed, fetch_digest, not_allowed
from .pull_secrets import Login, logins_for
from .references import Reference, parse_reference

_LONGEST_BACKOFF = 900
_LONGEST_RETRY_AFTER = 6 * 3600
_AT_ONCE = 4


class Source(NamedTuple):
    """What a scheduled tag follows."""

    image: Reference
    insecure: bool

    @classmethod
    def of(cls, tag: TagReference) -> "Source | None":
        """None for a tag that has nothing to follow."""
        policy = tag.import_policy
        if tag.from_ and tag.from_.kind == "DockerImage" and policy.scheduled and not tag.reference:
            image = parse_reference(tag.from_.name)
            return cls(image, policy.insecure) if image and not image.digest else None
        return None


class _Answer(NamedTuple):
    outcome: str | ImportFailed
    due: float
    failures: int
    replaces: frozenset[str] = frozenset()
    """The digests that were known when it was asked for."""


def backoff(failures: int, retry_after: float) -> float:
    """Seconds to wait: doubling from 2 to 900 with jitter, and at least what the registry asks."""
    doubled = min(2 << min(failures - 1, 16), _LONGEST_BACKOFF) * random.uniform(0.8, 1)
    return max(doubled, min(retry_after, _LONGEST_RETRY_AFTER))


class Importer:
    """Has workers of its own, so a slow registry delays no other kind of tag."""

    def __init__(
        self, streams: Informer[ImageStream], allowed: frozenset[str], interval: float
    ) -> None:
        self.on_answer: Callable[[Key], None] = lambda key: None
        self._streams, self._allowed, self._interval = streams, allowed, interval
        self._answers: dict[Key, dict[Source, _Answer]] = {}

    def allows(self, source: Source) -> bool:
        return source.image.host in self._allowed

    def outcome(self, stream: Key, source: Source, shown: str) -> str | ImportFailed | None:
        """The digest, or why there is none. None while there is no fresh answer.

        `shown` is the digest that the tag has from this source now, or empty.
        """
        if not self.allows(source):
            return not_allowed(source.image.host)
        answer = self._answers.get(stream, {}).get(source)
        if answer is None or _now() >= answer.due + self._interval:
            return None
        if shown and isinstance(answer.outcome, str) and shown not in answer.replaces:
            # If it differs, another replica has asked since: ours would roll the tag back.
            return shown if shown == answer.outcome else None
        return answer.outcome

    async def reconcile(self, key: Key, ctx: Context) -> None:
        stream, known = self._streams.get(key), self._answers.pop(key, {})
        sources = filter(None, map(Source.of, stream.spec.tags if stream else ()))
        if not (wanted := set(filter(self.allows, sources))):
            return
        answers = self._answers[key] = {each: known[each] for each in wanted & known.keys()}
        turns = asyncio.Semaphore(_AT_ONCE)

        async def refresh(source: Source) -> None:
            async with turns:
                last = answers.get(source)
                replaces = self._digests(key, last)
                answer = await self._ask(source, last.failures if last else 0, ctx)
                answers[source] = answer._replace(replaces=replaces)
            self.on_answer(key)

        async with asyncio.TaskGroup() as lookups:
            for source in wanted:
                if source not in answers or answers[source].due <= _now():
                    lookups.create_task(refresh(source))
        ctx.requeue_after(min(each.due for each in answers.values()) - _now())

    def _digests(self, key: Key, last: _Answer | None) -> frozenset[str]:
        """Those that the stream's tags point at, and the one that may be on its way there."""
        stream = self._streams.get(key) or ImageStream()
        shown = {item.image for tag in stream.status.tags for item in tag.items[:1]}
        if last and isinstance(last.outcome, str):
            shown.add(last.outcome)
        return frozenset(shown)

    async def _ask(self, source: Source, failures: int, ctx: Context) -> _Answer:
        async def logins() -> list[Login]:
            try:
                return await logins_for(ctx.cluster, ctx.key.namespace, source.image)
            except Forbidden:
                ctx.log.warning("may not list pull secrets here, so asking without a login")
                return []
            except InformersError as error:
                raise ImportFailed("SecretsUnreadable", str(error)) from None

        try:
            digest = await fetch_digest(
                source.image, self._allowed, logins, insecure=source.insecure
            )
        except ImportFailed as error:
            wait = backoff(failures + 1, error.retry_after)
            return _Answer(error.with_traceback(None), _now() + wait, failures + 1)
        return _Answer(digest, _now() + self._interval * random.uniform(0.9, 1), 0)


def _now() -> float:
    return asyncio.get_running_loop().time()
