"""Replace the annotations of format 1 on Secrets, whose hash covers the Secret's values.

`ctx.apply` replaces those that it meets, but a generated password is never applied again.
"""

import logging
from collections.abc import Sequence
from typing import Any

from informers.cache.cache import Cache
from informers.client.errors import Conflict, Forbidden, NotFound
from informers.controller.attempt import Attempt, name_of
from informers.controller.declaration import Declaration
from informers.errors import InformersError
from informers.objects.applied import HASH_PREFIX, WITHOUT_VALUES
from informers.objects.resource import holds_secrets

log = logging.getLogger("informers.controller")


class OldSecretHashes:
    def __init__(self, declared: Declaration, caches: Sequence[Cache]) -> None:
        self._cluster, self._annotation = declared.cluster, HASH_PREFIX + declared.name
        self._forbidden: set[str] = set()
        self.indexes = [
            (cache, cache.add_index(self._owner_if_old))
            for cache in caches
            if holds_secrets(cache.kind) and cache.watches is declared.cluster.connection.watches
        ]

    async def replace(self, attempt: Attempt) -> None:
        """Those on the reconciled object's Secrets, and on Secrets that have no owner."""
        owners = {"", attempt.object.metadata.uid if attempt.object else ""}
        patch = {"metadata": {"annotations": {self._annotation: f"{WITHOUT_VALUES}unknown"}}}
        for cache, tables in self.indexes:
            for key in [key for uid in owners for key in tables.keys_for(uid)]:
                secret = cache.cached(key)
                if secret is None or name_of(cache.kind, key) in attempt.written:
                    continue
                try:
                    if key.namespace not in self._forbidden:
                        await self._cluster.patch(secret, patch)
                except (Conflict, NotFound):  # the cache is behind, and may show it again
                    pass
                except InformersError as error:
                    self._forbidden.update([key.namespace] if isinstance(error, Forbidden) else [])
                    message = "the annotation %s still holds a hash of a Secret's values: %s"
                    log.warning(message, self._annotation, error, extra=attempt.log_fields)

    def _owner_if_old(self, secret: Any) -> list[str]:
        metadata = secret.metadata
        stored = (metadata.annotations or {}).get(self._annotation, WITHOUT_VALUES)
        if stored.startswith(WITHOUT_VALUES):
            return []
        return [each.uid for each in metadata.owner_references or () if each.controller] or [""]
