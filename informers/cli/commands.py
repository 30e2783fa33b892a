"""Run a coroutine as a command: with logging, signals, and errors that read as one message."""

import asyncio
import functools
import signal
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any

import click

from informers.cli.logs import log_to_stderr
from informers.cli.output import discard_output
from informers.errors import InformersError

_KILLED_BY_SIGPIPE = 141  # what a shell reports for any other program


def async_command(function: Callable[..., Coroutine[Any, Any, int | None]]) -> Callable[..., None]:
    """Make an `async def` the body of a click command. It may return an exit status.

    Warnings are logged to stderr. An `InformersError` is printed without a traceback, and exits
    with 1. SIGINT and SIGTERM cancel the function, which can clean up, and exit with 130 and 143.
    A `BrokenPipeError`, as when the output's reader has left, exits quietly with 141.
    """

    @functools.wraps(function)
    def command(*arguments: Any, **options: Any) -> None:
        log_to_stderr("warning", "text")
        run_to_the_end(_until_signalled(function(*arguments, **options)))

    return command


def run_to_the_end(work: Coroutine[Any, Any, int | None]) -> None:
    try:
        status = _run(work)
    except InformersError as error:
        raise click.ClickException(str(error)) from None
    except BrokenPipeError:
        discard_output()
        status = _KILLED_BY_SIGPIPE
    if status:
        sys.exit(status)


def _run(work: Coroutine[Any, Any, int | None]) -> int | None:
    if sys.platform == "win32":
        return asyncio.run(work)
    import uvloop

    return uvloop.run(work)


async def _until_signalled(work: Coroutine[Any, Any, int | None]) -> int | None:
    task, received = asyncio.ensure_future(work), list[int]()

    def interrupt(number: int) -> None:
        received.append(number)
        task.cancel()

    if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, interrupt, number)
    try:
        return await task
    except asyncio.CancelledError:
        if not received:
            raise
        return 128 + received[0]
