"""How `informers manifests` passes settings on to the Pod that will read them."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import click
from click.core import ParameterSource

from informers.cli.hiding import is_secret
from informers.cli.loading import Target
from informers.cli.settings import STAND_IN, SettingOption
from informers.cli.setups import SetupCommand, flags_of
from informers.errors import UsageError

_FLAGS = "informers.flags"


class CarryingCommand(SetupCommand):
    """Takes the flags of the settings as text, and puts them in front of `run_flags`."""

    def parameters_for(self, target: Target, ctx: click.Context) -> dict[str, click.Parameter]:
        taken = self.own_flags(ctx)
        options = (each for each in target.parameters if isinstance(each, click.Option))
        found: dict[str, click.Parameter] = {}
        for option in options:
            for flag in sorted(flags_of(option) - taken):
                name, is_switch = f"carried_{len(found)}", option.is_flag or option.count
                found[name] = click.Option(
                    [flag, name],
                    count=is_switch,
                    multiple=not is_switch,
                    nargs=option.nargs,
                    metavar=None if is_switch else option.make_metavar(ctx),
                    help=option.help,
                    hidden=option.hidden or is_secret(option) or flag not in option.opts,
                    expose_value=False,
                    callback=partial(_carry, flag),
                )
        return found

    def invoke(self, ctx: click.Context) -> Any:
        ctx.params["run_flags"] = (*ctx.meta.get(_FLAGS, ()), *ctx.params["run_flags"])
        return super().invoke(ctx)


def _carry(flag: str, ctx: click.Context, option: click.Parameter, given: Any) -> None:
    words = ctx.meta.setdefault(_FLAGS, [])
    if isinstance(given, int):
        words += [flag] * given
        return
    for value in given:
        if isinstance(value, tuple):
            words += [flag, *value]
        else:
            words += [f"{flag}={value}"] if flag.startswith("--") else [flag, value]


def variables_of(parameter: click.Parameter) -> list[str]:
    names = parameter.envvar or ()
    return [names] if isinstance(names, str) else list(names)


@contextlib.contextmanager
def environment_of_the_pod(target: Target, given: Mapping[str, str]) -> Iterator[None]:
    """Let `setup` see the settings that the Pod will have, since the roles may depend on them."""
    changes: dict[str, str | None] = {}
    for parameter in target.parameters:
        for name in variables_of(parameter):
            if is_secret(parameter):
                if name in given:
                    raise UsageError(f"${name} is secret, so the Pod reads it from a Secret")
                if _is_required(parameter) and not os.environ.get(name):
                    changes[name] = STAND_IN
            elif os.environ.get(name) and name not in given:
                changes[name] = None
                click.echo(f"${name} is ignored: give {parameter.opts[0]} instead", err=True)
    changes |= given
    before = {name: os.environ.get(name) for name in changes}
    _set_variables(changes)
    try:
        yield
    except Exception as error:
        stand_ins = ", ".join(f"${name}" for name, value in changes.items() if value == STAND_IN)
        if stand_ins and not isinstance(error, click.ClickException | UsageError):
            advice = "If that is the cause, set any valid value here; it is not printed."
            click.echo(f"setup got a stand-in for {stand_ins}. {advice}", err=True)
        raise
    finally:
        _set_variables(before)


def _set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _is_required(parameter: click.Parameter) -> bool:
    return (parameter.setting if isinstance(parameter, SettingOption) else parameter).required


def refuse_secret_flags(target: Target, parsed: click.Context, secret: str) -> None:
    for parameter in filter(is_secret, target.parameters):
        if parsed.get_parameter_source(str(parameter.name)) is ParameterSource.COMMANDLINE:
            keys = variables_of(parameter)
            where = f"the key {keys[0]} of the Secret {secret}" if keys else "a variable"
            raise UsageError(f"leave out {parameter.opts[0]}: it is secret, so put it in {where}")


def secret_variables(target: Target, secret: str) -> Sequence[dict[str, Any]]:
    """The container's `env` entries that read the secret settings from the Secret `secret`."""
    found = []
    for parameter in filter(is_secret, target.parameters):
        for name in variables_of(parameter)[:1]:
            optional = {} if _is_required(parameter) else {"optional": True}
            source = {"secretKeyRef": {"name": secret, "key": name, **optional}}
            found.append({"name": name, "valueFrom": source})
    return found
