"""The operator of one run, which comes back after a crash as a Pod would."""

import asyncio
import contextlib
from pathlib import Path

from informers.check.errors import CannotCheck
from informers.check.messages import Launch, Pulse
from informers.check.processes import Ended, Launcher, Process
from informers.check.relay import Line
from informers.check.symptoms import Wrong, of_failure
from informers.check.world import cannot_run

_CRASHES_FORGIVEN = 2


class Operator:
    def __init__(self, launcher: Launcher, launch: Launch, line: Line) -> None:
        self._launcher, self._launch, self._line = launcher, launch, line
        self._process: Process | None = None
        self._crashes = 0
        self.has_started = False
        self.pulse = Pulse()
        """The last that it gave."""
        self.blocks: dict[str, None] = {}
        self.made_once: set[tuple[str, str, str]] = set()

    @property
    def is_up(self) -> bool:
        return self._process is not None

    @property
    def log(self) -> str:
        path = Path(self._launch.log)
        return path.read_text("utf-8", "replace") if path.exists() else ""

    async def start(self) -> None:
        """Returns once its caches are filled."""
        while self._process is None:
            while self._line.writes_in_flight:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            process = self._process = await self._launcher.start(self._launch)
            try:
                await process.hear(type(None))
                self.has_started = True
            except Ended as end:
                self._after(end)

    async def ask(self, what: str = "pulse") -> Pulse:
        while True:
            await self.start()
            assert self._process is not None
            try:
                pulse = self.pulse = await self._process.ask(what, Pulse)
            except Ended as end:
                self._after(end)
            else:
                self.blocks.update(dict.fromkeys(pulse.blocks))
                self.made_once.update(pulse.made_once)
                return pulse

    async def mutations(self) -> list[str]:
        with contextlib.suppress(Ended):
            return await self._process.ask("mutations", list[str]) if self._process else []
        return []

    def kill(self) -> None:
        """It comes back at the next question."""
        if self._process is not None:
            self._process.kill()

    def take_down(self) -> None:
        self.kill()
        self._process = None

    async def stop(self) -> None:
        if self._process is not None:
            await self._process.stop()

    def _after(self, end: Ended) -> None:
        self._process = None
        if failure := end.failure:
            if failure.type == CannotCheck.__name__:
                raise cannot_run(failure)
            self._crashes += 1
            if failure.type == "Hang":
                raise Wrong(of_failure(failure, "blocked-loop"))
            if self._crashes > _CRASHES_FORGIVEN:
                raise Wrong(of_failure(failure))
