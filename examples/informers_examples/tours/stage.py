"""A tour's output: titled steps, checks, and a live view."""

import asyncio
import inspect
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import NamedTuple

from rich.console import Console, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.text import Text

from informers import InformersError

_FRAME_SECONDS = 0.08
_INDENT = 3


class TourFailed(InformersError):
    """A tour's check did not hold. The command exits with 1."""


class View(NamedTuple):
    """One moment of a live view: a `picture` for a terminal, and `lines` for a pipe."""

    picture: RenderableType
    lines: Sequence[str]


class Stage:
    """Prints a tour on stdout, starting with its title. Text is never read as markup."""

    def __init__(self, title: str, subtitle: str = "", console: Console | None = None) -> None:
        self.console = console or Console(highlight=False, markup=False, emoji=False)
        self._started = time.monotonic()
        self._steps = self._checks = 0
        self._draw: Callable[[], None] = lambda: None
        self._print(Text(title, "bold"), indent=0)
        if subtitle:
            self._print(Text(subtitle, "dim"), indent=0)

    def step(self, title: str, explanation: str = "") -> None:
        """Begin the next numbered step."""
        self._steps += 1
        self.console.line()
        self._print(Text.assemble((f"{self._steps}. ", "bold cyan"), (title, "bold")), indent=0)
        if explanation:
            self.say(explanation, "dim")

    def say(self, text: str, style: str = "") -> None:
        """Print a line under the current step, in a rich style such as "dim"."""
        self._print(Text(text, style))

    def command(self, line: str) -> None:
        """Show the command that does what the tour is about to do."""
        self._print(Text.assemble(("$ ", "dim"), (line, "yellow")))

    def check(self, holds: object, claim: str) -> None:
        """Print `claim` with a tick, or with a cross and raise `TourFailed`."""
        self._draw()
        if not holds:
            self._print(Text(f"{self._symbol('✗', 'FAILED')} {claim}", "bold red"))
            raise TourFailed(f"step {self._steps} of the tour failed. Expected: {claim}")
        self._checks += 1
        self._print(Text.assemble((self._symbol("✓", "ok"), "green"), " ", claim))

    async def until(self, holds: Callable[[], object], claim: str, timeout: float = 90) -> None:
        """`check`, once `holds`, sync or async, returns something true or the time is up."""
        answer = None
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while True:
                    asked = holds()
                    if answer := (await asked if inspect.isawaitable(asked) else asked):
                        break
                    await asyncio.sleep(0.05)
        self.check(answer, claim)

    async def pause(self, seconds: float) -> None:
        """Give a person time to read. In a pipe it returns at once."""
        if self.console.is_interactive:
            await asyncio.sleep(seconds)

    @asynccontextmanager
    async def live(self, view: Callable[[], View]) -> AsyncIterator[None]:
        """Keep `view().picture` below the output. A pipe gets each of `lines` when it is new."""
        screen = Live(console=self.console, auto_refresh=False)
        shown: Sequence[str] = ()

        def draw() -> None:
            nonlocal shown
            picture, lines = view()
            if self.console.is_interactive:
                screen.update(Padding(picture, (1, 0, 0, _INDENT), expand=False), refresh=True)
                return
            for line in lines:
                if line not in shown:
                    self.say(f"  {line}")
            shown = lines

        async def animate() -> None:
            while True:
                draw()
                await asyncio.sleep(_FRAME_SECONDS)

        with screen if self.console.is_interactive else nullcontext():
            self._draw, animation = draw, asyncio.create_task(animate())
            try:
                yield
                draw()
            finally:
                self._draw = lambda: None
                animation.cancel()
                await asyncio.gather(animation, return_exceptions=True)

    def finish(self) -> None:
        """Say how many checks passed, and how long the tour took."""
        took = time.monotonic() - self._started
        self.console.line()
        self._print(Text(f"All {self._checks} checks passed in {took:.0f} s.", "bold green"), 0)

    async def keep(self, *commands: str) -> None:
        """For `--keep`: print commands to try, then wait for Ctrl-C, which ends the tour well."""
        self._print(Text("\nEverything is still running. In another terminal, try:\n"), indent=0)
        for command in commands:
            self.console.print(Text(" " * _INDENT + command, "yellow"), soft_wrap=True)
        self._print(Text("\nPress Ctrl-C to stop.", "dim"), indent=0)
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()

    def _symbol(self, fancy: str, plain: str) -> str:
        return fancy if self.console.is_terminal and self.console.encoding == "utf-8" else plain

    def _print(self, text: Text, indent: int = _INDENT) -> None:
        if self.console.is_terminal:
            self.console.print(Padding(text, (0, 0, 0, indent), expand=False))
        else:
            self.console.print(" " * indent + text.plain, soft_wrap=True)
