"""`informers run --reload`: run the command in a child process, and again after each saved file."""

import importlib.util
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from informers.errors import UsageError

log = logging.getLogger("informers.reload")
_POLL_MILLISECONDS = 200
_SECONDS_AFTER_GRACE = 6


def run_with_reload(reference: str, arguments: Sequence[str], grace_period: float) -> None:
    """This process never imports the user's code, so no mistake in that code can end it."""
    try:
        import watchfiles
    except ImportError:
        raise UsageError("--reload needs the `reload` extra: pip install watchfiles") from None
    logging.getLogger("watchfiles").setLevel(logging.WARNING)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    child, reported = None, False
    try:
        # The first, empty answer shows that the watch has begun, so no save can be missed.
        for changes in watchfiles.watch(
            *_folders_of(reference),
            watch_filter=watchfiles.PythonFilter(),
            stop_event=stopping,
            rust_timeout=_POLL_MILLISECONDS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            if changes and child:
                log.info("restarting, as %s changed", min(path for _, path in changes))
                _stop(child, grace_period)
            if stopping.is_set():
                break
            if changes or child is None:
                child, reported = _start(arguments), False
            elif child.poll() is not None and not reported:
                log.warning("exited with status %d; save a file to try again", child.returncode)
                reported = True
    except OSError as error:
        raise UsageError(f"--reload cannot watch the files: {error}") from None
    finally:
        if child:
            _stop(child, grace_period)


def _folders_of(reference: str) -> set[Path]:
    """The working directory, and the user's package or file if that is somewhere else."""
    where, here = reference.rpartition(":")[0] or reference, Path.cwd()
    top, places = where.partition(".")[0], []
    if where.endswith(".py"):
        places = [os.path.dirname(where)]
    elif spec := top.isidentifier() and importlib.util.find_spec(top):
        places = list(spec.submodule_search_locations or [os.path.dirname(spec.origin or "")])
    homes = (Path(each).resolve() for each in places)
    return {here, *(each for each in homes if each.is_dir() and not each.is_relative_to(here))}


def _start(arguments: Sequence[str]) -> "subprocess.Popen[bytes]":
    # Python would take cached bytecode for a file of the same size saved in the same second.
    return subprocess.Popen([sys.executable, "-B", "-P", "-m", "informers", "run", *arguments])


def _stop(child: "subprocess.Popen[bytes]", grace_period: float) -> None:
    """Wait for its end, so that two never reconcile at once."""
    child.terminate()
    try:
        child.wait(grace_period + _SECONDS_AFTER_GRACE)
    except subprocess.TimeoutExpired:  # a blocked event loop never hears the signal
        log.warning("killing the operator, which did not stop within its grace period")
        child.kill()
        child.wait()
