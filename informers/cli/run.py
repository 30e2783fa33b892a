"""`informers run`, and its flags for other commands that run controllers."""

import contextlib
import functools
import gc
from collections.abc import Callable, Mapping
from typing import Any

import click

from informers.cli.commands import run_to_the_end
from informers.cli.exiting import exit_now, exit_within
from informers.cli.hiding import hiding_secrets
from informers.cli.loading import ManagerBody, Target
from informers.cli.logs import log_to_stderr
from informers.cli.options import ClusterOptions, cluster_options, selected_namespaces
from informers.cli.registry import WithDefaultRegistry
from informers.cli.reloading import run_with_reload
from informers.cli.settings import with_settings
from informers.cli.setups import Setup, SetupCommand, flags_of
from informers.cli.webhook_options import free_webhook_flags, webhook_options
from informers.cluster import connect
from informers.errors import InformersError, StuckWork, UsageError
from informers.manager.manager import Manager
from informers.manager.open_files import raise_open_file_limit
from informers.tasks import now

_TIME_AFTER_GRACE = 4.5
_LOGGING_IS_SET = "informers.logging"
_MANAGER_FLAGS = (
    "listen",
    "open_debug",
    "install_crds",
    "allow_narrowing",
    "preflight",
    "grace_period",
    "lease",
    "shards",
    "lease_duration",
)


def manager_command(setup: Callable[..., object]) -> Callable[..., None]:
    """Make `setup(manager, **your_options)` the body of a click command that runs controllers.

    The command gets every flag of `informers run` but --reload, and those of the function's
    settings. Its own `MODULE:name` can be given wherever MODULE:setup can.
    """
    setup = with_settings(setup)
    webhook_flags = free_webhook_flags(setup)

    @cluster_options
    @click.option(
        "--namespace-selector", metavar="LABELS", help="Only namespaces with these labels."
    )
    @click.option("--listen", metavar="HOST:PORT", help="Serve /metrics, /healthz and /readyz.")
    @click.option("--open-debug", is_flag=True, help="Serve /debug/ to anyone, not only localhost.")
    @click.option("--install-crds", is_flag=True, help="Install or update the declared CRDs.")
    @click.option("--allow-narrowing", is_flag=True, help="Do so even if stored fields are lost.")
    @click.option(
        "--preflight/--no-preflight", default=True, help="Check permissions and CRDs at start."
    )
    @click.option(
        "--grace-period",
        metavar="SECONDS",
        default=20.0,
        show_default=True,
        help="How long running reconciles may take after SIGTERM.",
    )
    @click.option("--lease", metavar="[NAMESPACE/]NAME", help="Elect a leader through this Lease.")
    @click.option("--shards", metavar="N", type=int, help="Share N shards among the replicas.")
    @click.option(
        "--lease-duration",
        metavar="SECONDS",
        default=15,
        show_default=True,
        help="How long a silent replica keeps its Leases.",
    )
    @webhook_options(webhook_flags)
    @click.option("--qps", default=200.0, show_default=True, help="Requests a second; 0 for any.")
    @click.option("--burst", default=400, show_default=True, help="Requests before --qps applies.")
    @click.option(
        "--log-level",
        type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
        default="info",
        show_default=True,
    )
    @click.option(
        "--log-format", type=click.Choice(["text", "json"]), default="text", show_default=True
    )
    @functools.wraps(setup)
    def command(target: ClusterOptions, log_level: str, log_format: str, **options: Any) -> None:
        ctx = click.get_current_context()
        if not ctx.meta.get(_LOGGING_IS_SET):
            log_to_stderr(log_level, log_format)
        with hiding_secrets(ctx):
            run_to_the_end(_run(setup, target, options, webhook_flags))

    vars(command)["manager_body"] = ManagerBody(setup, _manager_flags)
    return command


def _manager_flags() -> set[str | None]:
    return {each.name for each in click.command("any")(manager_command(lambda _: None)).params}


async def _run(
    setup: Callable[..., object],
    target: ClusterOptions,
    options: dict[str, Any],
    more_flags: list[str],
) -> int:
    raise_open_file_limit()
    named = options.get("setup")
    manager = _ProcessManager(
        connect(
            target.kubeconfig,
            context=target.context,
            qps=options.pop("qps") or None,
            burst=options.pop("burst"),
            registry=WithDefaultRegistry(),
            program=named.module_name if isinstance(named, Setup) else "",
        ),
        namespace=None if target.all_namespaces else target.namespace,
        namespaces=selected_namespaces(options.pop("namespace_selector"), target.namespace),
        **{flag: options.pop(flag) for flag in (*_MANAGER_FLAGS, *more_flags)},
    )
    setup(manager, **options)
    plan = manager.plan
    if not (plan.controllers or plan.tasks or plan.caches or plan.webhooks.need_server):
        raise UsageError("setup declared nothing to run: call manager.controller(...) in it")
    gc.freeze()  # What is imported stays, so the collector need not visit it again and again.
    return await manager.run_as_the_process()


class _ProcessManager(Manager):
    """A manager that has the process to itself, and so may end it."""

    _OWNS_THE_PROCESS = True

    async def run_as_the_process(self) -> int:
        try:
            await self.run()
        except StuckWork:
            exit_now("that work would go on after the manager has stopped")
        except Exception as error:
            if isinstance(error, InformersError) or error is not self._shutdown.failure:
                raise
            return 1  # it has been logged, without the values of Secrets
        finally:
            exit_within(max(self._shutdown.grace_ends + _TIME_AFTER_GRACE - now(), 0.3))
        return 0


class RunParser(SetupCommand):
    """Every setting has its flag here, since this is the command that a Deployment runs."""

    def parameters_for(self, target: Target, ctx: click.Context) -> dict[str, click.Parameter]:
        for parameter in target.parameters:
            if clash := self.own_flags(ctx) & flags_of(parameter):
                raise UsageError(f"`informers run` has a {min(clash)} of its own: rename yours")
        return super().parameters_for(target, ctx)


class _RunCommand(RunParser):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        values = self.known_values(ctx, args)
        wants_help = not set(ctx.help_option_names).isdisjoint(args)
        if values["reload"] and values["setup"] and not (wants_help or ctx.resilient_parsing):
            _start_logging(ctx, values)
            try:
                others = [each for each in args if each != "--reload"]
                run_with_reload(values["setup"], others, values["grace_period"] or 0)
            except InformersError as error:
                raise click.ClickException(str(error)) from None
            ctx.exit()
        return super().parse_args(ctx, args)

    def importing(
        self, ctx: click.Context, values: Mapping[str, Any]
    ) -> contextlib.AbstractContextManager[object]:
        """Our logging is set up first, so that the module can add to it."""
        _start_logging(ctx, values)
        return contextlib.nullcontext()


def _start_logging(ctx: click.Context, values: Mapping[str, Any]) -> None:
    log_to_stderr(values["log_level"] or "info", values["log_format"] or "text")
    ctx.meta[_LOGGING_IS_SET] = True


@click.command(cls=_RunCommand)
@click.argument("setup", metavar="MODULE:setup")
@click.option("--reload", is_flag=True, help="Start again whenever a Python file is saved.")
@manager_command
def run(manager: Manager, setup: Setup, reload: bool) -> None:
    """Run the controllers that a setup function declares, in all namespaces by default.

    If it takes settings, their flags follow MODULE:setup, and --help there lists them.
    """
    setup(manager)
