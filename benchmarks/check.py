"""Time `informers check` on the tutorial's operator, from the command's start to its end."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

import click

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/check.md"
_STEPS = [ROOT / "tests/check/samples" / name for name in ("1-create.yaml", "2-change.yaml")]
_FIGURES = re.compile(r"(<!-- figures: .*? -->\n).*?(<!-- end of figures -->)", re.DOTALL)


@click.command()
@click.option("--write", is_flag=True, help="Also put the figure in docs/check.md.")
def main(write: bool) -> None:
    command = [sys.executable, "-m", "informers", "check", "informers_examples.webapp:setup"]
    load, started = os.getloadavg()[0], time.monotonic()
    done = subprocess.run([*command, *map(str, _STEPS), "-o", "json"], stdout=subprocess.PIPE)
    seconds = time.monotonic() - started
    if done.returncode or (report := json.loads(done.stdout))["left_out"]:
        raise click.ClickException(f"the check did not pass whole: {done.stdout.decode()}")
    text = (
        f"{sum(report['tried'].values())} runs took {seconds:.0f} s, with Python "
        f"{platform.python_version()} on {os.cpu_count()} {platform.machine()} cores,\n"
        f"and a load average of {load:.1f} before the start.\n"
    )
    click.echo(text, nl=False)
    if write:
        PAGE.write_text(_FIGURES.sub(lambda found: found[1] + text + found[2], PAGE.read_text()))


if __name__ == "__main__":
    main()
