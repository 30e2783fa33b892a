"""Runs the cases in a private network namespace, and passes its arguments on to pytest."""

import sys
from pathlib import Path

import click

from informers.cli import async_command
from informers_examples.gateway.sandbox.site import run_isolated


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
@async_command
async def main(flags):
    options = ["-o", "python_files=cases_*.py", "--timeout=600", "--tb=short", "-v"]
    cases = str(Path(__file__).parent)
    return await run_isolated([sys.executable, "-m", "pytest", cases, *options, *flags])


if __name__ == "__main__":
    main()
