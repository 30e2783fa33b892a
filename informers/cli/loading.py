"""Find the `setup` function that a command line names."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from informers.cli.settings import Declare, with_settings
from informers.errors import UsageError
from informers.settings import settings_parameter


class Target(NamedTuple):
    """What MODULE:setup names."""

    declare: Declare
    """Takes the manager, and the value of each parameter by name."""
    parameters: Sequence[click.Parameter]


class ManagerBody(NamedTuple):
    """What `manager_command` leaves on a command's function, as its attribute `manager_body`."""

    declare: Declare
    manager_flags: Callable[[], set[str | None]]
    """The names of the parameters that `manager_command` added."""


def load_target(reference: str) -> Target:
    """Takes `package.module:function` or `path/file.py:function`; the function may be left out."""
    where, _, name = reference.rpartition(":") if ":" in reference else (reference, "", "setup")
    setup = import_function(reference, where, name)
    if isinstance(setup, click.Command):
        body: ManagerBody | None = getattr(setup.callback, "manager_body", None)
        if body is None:
            raise UsageError(f"{name} is a command, but no manager_command: name a setup function")
        shared = body.manager_flags()
        return Target(body.declare, [each for each in setup.params if each.name not in shared])
    if hasattr(setup, "manager_body"):
        raise UsageError(f"{name} is not a command yet: put @click.command() above it")
    if inspect.iscoroutinefunction(setup):
        raise UsageError(f"{name} only declares, so write a plain `def`; put I/O in manager.task()")
    settings = settings_parameter(setup)
    try:
        if settings:
            settings.call(inspect.signature(setup).bind, "manager", "settings")
        else:
            inspect.signature(setup).bind("manager")
    except TypeError:
        raise UsageError(
            f"{name} takes the wrong arguments: write `def {name}(manager)`, or "
            f"`def {name}(manager, settings: Settings)` with a Struct of your own"
        ) from None
    declare = with_settings(setup)
    return Target(declare, click.command(name)(declare).params if settings else [])


def import_function(reference: str, where: str, name: str) -> Declare:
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
    return setup  # type: ignore[no-any-return]
