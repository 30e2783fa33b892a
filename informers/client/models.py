"""Decode JSON into the models of kubernetes_asyncio, which is slow to import."""

from types import SimpleNamespace
from typing import Any

import msgspec
from kubernetes_asyncio.client import ApiClient, Configuration


class ModelDecoder(ApiClient):
    """Decodes JSON into one class of model, such as `V1Pod`."""

    def __init__(self, model: type) -> None:
        # The base class would open an HTTP session, which decoding does not need.
        self.configuration, self._model = Configuration(), model

    def decode(self, data: bytes | msgspec.Raw) -> Any:
        msgspec.json.decode(data)  # `deserialize` would make an empty model of invalid JSON
        deserialize: Any = self.deserialize
        return deserialize(SimpleNamespace(data=bytes(data)), self._model)
