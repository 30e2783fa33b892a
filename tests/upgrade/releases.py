"""The two releases. The Makefile installs the old one."""

import sys
from dataclasses import dataclass
from pathlib import Path

import anyio

from tests.docs.blocks import ROOT, python_blocks

_BUILT = ROOT / "build/released"
OLD_MANUAL = _BUILT / "manual"
"""The old release's README, docs and tests, without its package."""


@dataclass(frozen=True)
class Release:
    name: str
    programs: Path

    @property
    def image(self):
        return f"informers:{self.name}"

    async def run(self, program, *arguments, cwd=None):
        """What one of the release's commands prints. It must succeed."""
        command = [self.programs / program, *arguments]
        result = await anyio.run_process(command, cwd=cwd, check=False)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout.decode()


OLD, NEW = Release("old", _BUILT / "venv/bin"), Release("new", Path(sys.executable).parent)


def old_blocks(page):
    return python_blocks(OLD_MANUAL / page)
