"""Read the public names from the source, for docs/api.md and the tests in tests/surface."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
