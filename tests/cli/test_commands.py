"""`async_command`, as the body of a user's own program."""

import os
import subprocess
import sys

PRINTS_THEN_FAILS = """
import click
from informers.cli import async_command

@click.command()
@async_command
async def main():
    print("checking", flush=True)
    return 3

main()
"""


def test_a_closed_output_is_quiet_but_no_success():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        program = [sys.executable, "-c", PRINTS_THEN_FAILS]
        result = subprocess.run(program, stdout=closed, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (141, b"")


REPORTS_TWO_ERRORS = """
import asyncio
import click
from informers.cli import async_command

@click.command()
@async_command
async def main():
    for text in ("unable to perform operation on <TCPTransport>; the handler is closed", "bad MAC"):
        context = {"message": "Fatal error on SSL protocol", "exception": RuntimeError(text)}
        asyncio.get_running_loop().call_exception_handler(context)

main()
"""


def test_a_connection_that_we_dropped_is_no_fatal_error():
    result = subprocess.run([sys.executable, "-c", REPORTS_TWO_ERRORS], capture_output=True)
    assert (b"bad MAC" in result.stderr, b"is closed" in result.stderr) == (True, False)
