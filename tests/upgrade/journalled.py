"""`python journalled.py COMMAND...` runs a command of either release, and notes its reconciles.

It uses only what both releases have. The notes go to the file `journal` in `$REPLICA`.
"""

import asyncio
import functools
import os
import sys
import time
from importlib.metadata import entry_points
from pathlib import Path

from informers import Key, Manager

# This is long enough to outlast a hand-over that does not wait for running reconciles.
LINGER_SECONDS = 1.5
DIRECTORY = Path(os.environ["REPLICA"])


def note(what, key):
    with (DIRECTORY / "journal").open("a") as journal:
        journal.write(f"{time.monotonic()} {what} {key.namespace} {key.name}\n")


def noted(what, handler):
    async def run(subject, ctx):
        key = subject if isinstance(subject, Key) else subject.key
        note(what, key)
        try:
            if (DIRECTORY / "linger").exists():
                note("linger", key)
                await asyncio.sleep(LINGER_SECONDS)
            await handler(subject, ctx)
        finally:
            note("end", key)

    return run


def noting(declare):
    """The reconciler is the last positional argument of both ways to declare a controller."""

    @functools.wraps(declare)
    def declare_noted(*arguments, **options):
        if "finalize" in options:
            options["finalize"] = noted("finalize", options["finalize"])
        return declare(*arguments[:-1], noted("reconcile", arguments[-1]), **options)

    return declare_noted


if __name__ == "__main__":
    Manager.controller = noting(Manager.controller)
    Manager.key_controller = noting(Manager.key_controller)
    del sys.argv[0]
    entry_points(group="console_scripts")[sys.argv[0]].load()()
