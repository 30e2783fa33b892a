"""One process of one release, and what it has noted of its work."""

from pathlib import Path
from typing import NamedTuple

import aiohttp

from informers import Key
from informers_examples.gateway.names import AGENT_PROBE_PORT
from informers_examples.gateway.sandbox.programs import Program
from tests.support import eventually

_JOURNALLED = Path(__file__).with_name("journalled.py")


class Note(NamedTuple):
    at: float
    what: str
    key: Key
    identity: str


class Replica(Program):
    """It has an `identity`, its name in Leases, once it is ready."""

    def __init__(self, release, arguments, address, directory):
        directory.mkdir()
        (directory / "journal").touch()
        # Run from the repository's root, the old release could import the new one.
        env = "env", f"--chdir={directory.parent}", f"REPLICA={directory}"
        command = *env, release.programs / "python", "-P", _JOURNALLED
        super().__init__(arguments, address, directory, command)
        self.release, self.identity = release, None
        self._notes = []

    async def start(self):
        await super().start()
        await eventually(self._is_ready, timeout=90)
        async with self._get("/debug/state") as response:
            self.identity = (await response.json())["ownership"]["identity"]

    async def linger(self):
        """Slow its reconciles down, and return when a slow one has begun."""
        (self.directory / "linger").touch()
        await eventually(lambda: any(note.what == "linger" for note in self.notes()))

    def notes(self):
        """Each line is parsed only once, as waits call this many times a second."""
        *lines, _unfinished = (self.directory / "journal").read_text().split("\n")
        rows = (line.split(" ") for line in lines[len(self._notes) :])
        self._notes += [Note(float(at), what, Key(*key), self.identity) for at, what, *key in rows]
        return self._notes

    async def _is_ready(self):
        assert self._process.returncode is None, self.log.read_text()
        try:
            async with self._get("/readyz"):
                return True
        except aiohttp.ClientError:
            return False

    def _get(self, path):
        url = f"http://{self.address}:{AGENT_PROBE_PORT}{path}"
        return aiohttp.request("GET", url, raise_for_status=True)
