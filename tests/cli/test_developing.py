"""`informers run` with `--reload`, and with the user's own metrics."""

import asyncio
import contextlib
import os
import re
import signal
import sys

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import eventually

OPERATOR = """
import asyncio, logging, os
from prometheus_client import Counter
from informers import Struct
from informers.api.core_v1 import Namespace
from words import WORD

PLAIN, BOTH = Counter("plain", "On the default registry."), Counter("both", "On both.")

class Settings(Struct):
    mark: str

def setup(manager, settings: Settings):
    manager.registry.register(BOTH)
    manager.informer(Namespace)

    async def work():
        PLAIN.inc(3)
        logging.info("%s%s from %d at %s", WORD, settings.mark, os.getpid(), manager.url)
        try:
            await asyncio.Event().wait()
        finally:
            logging.info("%s ended", WORD)

    manager.task("work", work)
"""


@contextlib.asynccontextmanager
async def running(control_plane, folder, *flags):
    """Yields the process, and a function that waits for a pattern in its log."""
    (folder / "shop.py").write_text(OPERATOR)
    log = folder / "log.txt"
    with log.open("w") as output:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "informers", "run", "shop:setup", "--mark=!", *flags),
            *("--kubeconfig", control_plane.kubeconfig, "--listen=127.0.0.1:0"),
            cwd=folder,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process, lambda pattern: eventually(lambda: re.search(pattern, log.read_text(), re.S))
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


async def test_reload_follows_saves_and_survives_syntax_errors(control_plane, tmp_path):
    words = tmp_path / "words.py"
    words.write_text("WORD = (")
    async with running(control_plane, tmp_path, "--reload") as (process, logged):
        await logged(r"SyntaxError.*save a file to try again")
        words.write_text("WORD = 'one'")
        await logged(r"one! from")
        words.write_text("WORD = 'two'")
        await logged(r"one ended.*two! from")
        words.write_text("WORD = )")
        await logged(r"two ended.*SyntaxError.*save a file to try again")
        words.write_text("WORD = 'six'")
        child = int((await logged(r"six! from (\d+)"))[1])
        process.terminate()
        assert await process.wait() == 0
        await logged(r"six ended")
        with pytest.raises(ProcessLookupError):
            os.kill(child, 0)


async def test_metrics_on_the_default_registry_are_served_once(control_plane, tmp_path):
    (tmp_path / "words.py").write_text("WORD = 'one'")
    async with running(control_plane, tmp_path) as (_, logged):
        url = (await logged(r"one! from \d+ at (\S+)\n"))[1]
        async with aiohttp.request("GET", f"{url}/metrics") as response:
            families = list(text_string_to_metric_families(await response.text()))
    names = [family.name for family in families]
    assert len(names) == len(set(names))
    assert {"both", "process_cpu_seconds", "informer_objects"} <= set(names)
    assert families[names.index("plain")].samples[0].value == 3
