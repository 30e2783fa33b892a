"""Write a new folder of files, without ever overwriting one."""

from collections.abc import Mapping
from pathlib import Path

from informers.errors import ConfigError


def write_folder(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """`folder` must be missing or empty, apart from a Git repository."""
    try:
        if folder.exists() and any(each.name != ".git" for each in folder.iterdir()):
            raise ConfigError(f"{folder} is not empty: remove it, or name another folder")
        for name, content in files.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise ConfigError(f"cannot write {error.filename or folder}: {error.strerror}") from None
