"""The agent's state directory: the configuration to restart from."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from informers import ConfigError

from ..protocol import FORMAT, MAX_MESSAGE_BYTES, Configuration, FormatError, Saved, decode


class StateDirectory:
    """Holds `configuration.json`, which only its owner can read: it contains private keys."""

    def __init__(self, path: Path, gateway: str) -> None:
        self.path = path
        self.file = path / "configuration.json"
        self.scratch = path / "nginx.scratch"  # it is wiped, so never a name that a user has
        self._gateway = gateway

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the directory and keep other agents out. Raises `ConfigError`."""
        import fcntl  # not on Windows, where the other commands must still load

        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = (self.path / "lock").open("w")
        except OSError as error:
            raise ConfigError(f"cannot use {self.path} for state: {error.strerror}") from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ConfigError(f"another agent is using {self.path}") from None
            yield

    def read(self) -> Configuration | None:
        """None if nothing was saved. An unusable file is renamed, and raises `FormatError`."""
        try:
            with self.file.open("rb") as file:
                data = file.read(MAX_MESSAGE_BYTES + 1)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise ConfigError(f"cannot read {self.file}: {error.strerror}") from None
        try:
            saved = decode(data.removeprefix(codecs.BOM_UTF8), Saved)
        except FormatError as error:
            kept = self.file.replace(self.file.with_suffix(".unreadable"))
            raise FormatError(f"cannot use {self.file}: {error}; kept as {kept.name}") from None
        if saved.gateway != self._gateway:
            raise ConfigError(
                f"{self.file} belongs to Gateway {saved.gateway!r}; give each its own --state-dir"
            )
        return saved.configuration

    def write(self, configuration: Configuration) -> None:
        """Atomic: a crash leaves the old file or the new one."""
        partial = self.file.with_suffix(".partial")
        with open(partial, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(msgspec.json.encode(Saved(FORMAT, self._gateway, configuration)))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.file)
