import asyncio
import json
import socket

import pytest
from click.testing import CliRunner

from informers import Key, Terminal
from tests.support import main

pytestmark = pytest.mark.usefixtures("restored_logging")


async def explain(*arguments):
    return await asyncio.to_thread(CliRunner().invoke, main, ["explain", *arguments])


async def test_it_tells_why_in_words_or_json(manager, ask):
    async def reconcile(key, ctx):
        if key.name == "hung":
            await asyncio.Event().wait()
        raise Terminal("BadSize", "too big\x1b[2J\nforged")

    controller = manager.key_controller("c", reconcile)
    controller.enqueue(Key("shop", "web"))
    controller.enqueue(Key("shop", "hung"))
    async with manager:
        await ask(manager).until("shop/hung", "running")
        lines = (await explain("c", "shop/web", "--url", manager.url)).output.splitlines()
        assert lines[0] == "c shop/web: terminal"
        assert "    because a call of enqueue()" in lines
        assert r"    raised  BadSize: too big\x1b[2J\nforged" in lines
        hung = await explain("c", "shop/hung", "--url", manager.url)
        assert "in reconcile\n    await asyncio.Event().wait()\n" in hung.output

        port = manager.url.rpartition(":")[2]
        for url in (f":{port}", f"localhost:{port}", f"{manager.url}/debug/#key=x"):
            result = await explain("c", "a b&c=é#/?", "--url", url, "-o", "json")
            assert json.loads(result.output)["key"] == "a b&c=é#/?"


async def test_each_mistake_gets_one_message(manager):
    async def reconcile(key, ctx):
        pass

    manager.key_controller("c", reconcile)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"http://user:hunter2@127.0.0.1:{unused.getsockname()[1]}"
        async with manager:
            for controller, key, url, words in [
                ("other", "k", manager.url, "no controller 'other': this manager runs c"),
                ("c", "k" * 2000, manager.url, "a key of 1 to 1000 characters"),
                ("c", "k", f"{manager.url}/elsewhere", "not answer as a manager does (HTTP 404)"),
                ("c", "k", closed, "cannot reach a manager at http://127.0.0.1:"),
                ("c", "k", "ftp://127.0.0.1", "--url takes an address"),
                ("c", "k", "http://[", "--url takes an address"),
            ]:
                result = await explain(controller, key, "--url", url)
                assert (result.exit_code, result.output.count("\n")) == (1, 1)
                assert words in result.output
