"""Find the `setup` function that a command line names."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path

from informers.errors import UsageError
from informers.manager.manager import Manager


def load_setup(reference: str) -> Callable[[Manager], object]:
    """Takes `package.module:function` or `path/file.py:function`; the function may be left out."""
    where, _, name = reference.rpartition(":") if ":" in reference else (reference, "", "setup")
    directory, module_name = os.getcwd(), where
    if where.endswith(".py"):
        if not Path(where).is_file():
            raise UsageError(f"there is no file {where}")
        directory, module_name = str(Path(where).parent.resolve()), Path(where).stem
    if not module_name or module_name.startswith("."):
        raise UsageError(f"{reference!r} must look like MODULE:setup, such as shop.operator:setup")
    top = module_name.partition(".")[0]
    is_local = Path(directory, f"{top}.py").exists() or Path(directory, top, "__init__.py").exists()
    if is_local and top in sys.stdlib_module_names:
        raise UsageError(f"Python has a module of its own named {top}: rename yours")
    sys.path.insert(0, directory)
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise  # the user's module is there, and a traceback shows what it lacks
        raise UsageError(f"there is no module {module_name} here, or installed") from None
    setup = getattr(module, name, None)
    if not callable(setup):
        origin = getattr(module, "__file__", None) or module_name
        raise UsageError(f"{origin} has no function {name}: write `def {name}(manager): ...`")
    if inspect.iscoroutinefunction(setup):
        raise UsageError(f"{name} only declares, so write a plain `def`; put I/O in manager.task()")
    try:
        inspect.signature(setup).bind("manager")
    except TypeError:
        raise UsageError(f"{name} takes the wrong arguments: write `def {name}(manager)`") from None
    return setup  # type: ignore[no-any-return]
