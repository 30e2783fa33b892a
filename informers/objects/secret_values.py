"""A Secret's values, without their base64."""

import base64
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Self, TypeVar

from informers.errors import UsageError
from informers.objects.convert import InvalidObject
from informers.objects.resource import Resource
from informers.objects.struct import replace

V = TypeVar("V")


class _Values(Mapping[str, V]):
    """Decodes a value when it is read, so that one binary value does not spoil the others."""

    def __init__(self, secret: "SecretValues", convert: Callable[[bytes], V]) -> None:
        self._secret, self._convert = secret, convert

    def __getitem__(self, key: str) -> V:
        secret = self._secret
        try:
            if key in secret.string_data:  # the server also lets it win
                return self._convert(secret.string_data[key].encode())
            return self._convert(base64.b64decode(secret.data[key], validate=True))
        except ValueError as error:
            is_binary = isinstance(error, UnicodeDecodeError)
        # Raised out here, so that it does not keep the first error, which holds the value.
        problem = "UTF-8 text: read it from .binary" if is_binary else "base64"
        raise InvalidObject(f"the value {key!r} of Secret {secret.key} is not {problem}")

    def __contains__(self, key: object) -> bool:
        return key in self._secret.data or key in self._secret.string_data

    def __iter__(self) -> Iterator[str]:
        return iter({**self._secret.data, **self._secret.string_data})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<the values of {list(self)}>"


class SecretValues(Resource):
    """The base of `core_v1.Secret`."""

    if TYPE_CHECKING:
        data: Mapping[str, str] = {}
        string_data: Mapping[str, str] = {}

    @property
    def text(self) -> Mapping[str, str]:
        """The values as text. Reading one that is not UTF-8 raises `InvalidObject`."""
        return _Values(self, bytes.decode)

    @property
    def binary(self) -> Mapping[str, bytes]:
        """The values as bytes."""
        return _Values(self, bytes)

    def with_values(self, values: Mapping[str, str | bytes | None]) -> Self:
        """A copy with these values set, and the others kept. None removes one."""
        data = {key: text for key, text in self.data.items() if key not in values}
        for key, value in values.items():
            if isinstance(value, str | bytes):
                raw = value.encode() if isinstance(value, str) else value
                data[key] = base64.b64encode(raw).decode()
            elif value is not None:
                raise UsageError(f"{key!r} must be str, bytes or None, not {type(value).__name__}")
        texts = {key: text for key, text in self.string_data.items() if key not in values}
        return replace(self, data=data, string_data=texts or None)
