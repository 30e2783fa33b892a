"""Print what the tests need, with each dependency at the lowest version that we declare."""

import tomllib
from pathlib import Path

# The first is this project, and the second needs a newer rich than we do. No test runs it.
_LEFT_OUT = ("informers[", "import-linter")


def main() -> None:
    text = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")
    project = tomllib.loads(text)["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in group:
            if not requirement.startswith(_LEFT_OUT):
                print(requirement.replace(">=", "==", 1))


if __name__ == "__main__":
    main()
