"""Print pip constraints that hold each dependency at the lowest version that we declare."""

import re
import tomllib
from pathlib import Path


def main() -> None:
    text = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")
    project = tomllib.loads(text)["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in group:
            if floor := re.match(r"([-\w.]+)(?:\[.*\])?>=([\d.]+)", requirement):
                print(f"{floor[1]}=={floor[2]}")


if __name__ == "__main__":
    main()
