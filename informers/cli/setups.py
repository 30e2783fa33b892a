"""Commands that take MODULE:setup, and with it the flags of that function's settings."""

import contextlib
import copy
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import click

from informers.cli.hiding import hiding_secrets
from informers.cli.loading import Target, load_target
from informers.errors import InformersError
from informers.manager.manager import Manager

_ADDED = "informers.added"


@dataclass(frozen=True)
class Setup:
    """A setup function together with its settings. Call it with a manager."""

    reference: str
    """MODULE:setup, as it was given."""
    target: Target
    values: Mapping[str, Any] = field(repr=False)

    @property
    def module_name(self) -> str:
        return self.reference.partition(":")[0].removesuffix(".py").rpartition("/")[2]

    def __call__(self, manager: Manager) -> None:
        self.target.declare(manager, **self.values)


@dataclass(frozen=True)
class _Added:
    target: Target
    parameters: dict[str, click.Parameter]
    """By the name under which the target's function takes each."""


class SetupCommand(click.Command):
    """Use `@click.command(cls=SetupCommand)` where the first argument, `setup`, is MODULE:setup.

    The command then takes the settings too, and its function gets `setup` as a `Setup`.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        early = self.known_values(ctx, args)
        reference = early.get("setup")
        if reference and not reference.startswith("-") and not ctx.resilient_parsing:
            try:
                with self.importing(ctx, early):
                    target = load_target(reference)
                ctx.meta[_ADDED] = _Added(target, self.parameters_for(target, ctx))
            except InformersError as error:
                raise click.ClickException(str(error)) from None
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if reference and _ADDED not in ctx.meta:
                advice = f"{error.format_message()} Settings go after MODULE:setup."
                raise click.UsageError(advice, ctx) from None
            raise

    def known_values(self, ctx: click.Context, args: list[str]) -> Mapping[str, Any]:
        """The command's own parameters, read before it is known which others there are."""
        lenient = click.Command(self.name, params=self.params).make_context(
            self.name, list(args), ctx.parent, resilient_parsing=True, ignore_unknown_options=True
        )
        return lenient.params

    def importing(
        self, ctx: click.Context, values: Mapping[str, Any]
    ) -> contextlib.AbstractContextManager[object]:
        """Surrounds the import of the user's module, whose prints must not join our output."""
        return contextlib.redirect_stdout(sys.stderr)

    def parameters_for(self, target: Target, ctx: click.Context) -> dict[str, click.Parameter]:
        """A flag that the command has itself keeps its meaning, and leaves only the variable."""
        taken, names = self.own_flags(ctx), {each.name for each in self.params}
        found = {}
        for parameter in target.parameters:
            found[str(parameter.name)] = parameter = copy.copy(parameter)
            if parameter.name in names:
                parameter.name = f"setup_{parameter.name}"
            if isinstance(parameter, click.Option) and taken & flags_of(parameter):
                parameter.opts, parameter.secondary_opts = [], []
                parameter.hidden = True
        return found

    def own_flags(self, ctx: click.Context) -> set[str]:
        return {flag for each in super().get_params(ctx) for flag in flags_of(each)}

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        added = ctx.meta.get(_ADDED)
        return [*super().get_params(ctx), *(added.parameters.values() if added else ())]

    def setup_of(self, ctx: click.Context) -> Setup:
        """Remove the settings from the values of `ctx`, and return them with their function."""
        added: _Added = ctx.meta[_ADDED]
        values = {
            name: ctx.params.pop(str(parameter.name))
            for name, parameter in added.parameters.items()
            if parameter.expose_value
        }
        return Setup(ctx.params["setup"], added.target, values)

    def invoke(self, ctx: click.Context) -> Any:
        with hiding_secrets(ctx):
            ctx.params["setup"] = self.setup_of(ctx)
            return super().invoke(ctx)


def flags_of(parameter: click.Parameter) -> set[str]:
    is_option = isinstance(parameter, click.Option)
    return {*parameter.opts, *parameter.secondary_opts} if is_option else set()
