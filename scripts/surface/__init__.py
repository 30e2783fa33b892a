"""What the project promises, read from its source: `make surface` writes it down."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
