"""The check as one call."""

import asyncio
import math
import os
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

import uvloop

from informers.check.errors import CannotCheck
from informers.check.outside import Observe
from informers.check.processes import launching
from informers.check.reference import Ignored
from informers.check.report import Report
from informers.check.samples import read_files
from informers.check.search import DEFAULT_BUDGET, Options, search
from informers.errors import InformersError
from informers.manager.manager import Manager
from informers.objects.durations import in_seconds
from informers.objects.secrets import secret_fields_in_use, secret_settings
from informers.settings import settings_parameter


def check(
    setup: Callable[..., object],
    *steps: str | os.PathLike[str],
    settings: object = None,
    ignore: Sequence[str] = (),
    observe: Observe | None = None,
    budget: float | timedelta = DEFAULT_BUDGET,
    fail_fast: bool = False,
    replay: str | None = None,
) -> Report:
    """Hunt for an operator's bugs, as `informers check` does, and block until that is done.

    In a test, write `assert not report.findings, str(report)`. Raises `CannotCheck` if the
    operator or its samples cannot be run.

    Args:
        steps: Files of samples, which are applied in order.
        settings: For a `setup` that takes them. By default their defaults, never the environment.
        ignore: What is meant to differ, each as `KIND[/NAME][:path.to.field]`.
        observe: Returns the world outside Kubernetes as plain data. It may be async.
        budget: Seconds after which no further disturbance is begun.
        fail_fast: Stop at the first finding.
        replay: The `id` of a finding. Only that run is made, and the report has its log.
    """

    def declare(manager: Manager) -> None:
        if parameter := settings_parameter(setup):
            parameter.call(setup, manager, parameter.build({}) if settings is None else settings)
        else:
            setup(manager)

    options = options_for(ignore, observe, in_seconds(budget), fail_fast, replay)
    try:
        files = read_files(steps)
        with launching(declare) as launcher, secret_settings(secret_fields_in_use()):
            return _run(search(launcher, files, options, lambda *progress: None))
    except InformersError as error:
        raise CannotCheck(str(error)) from None


def options_for(
    ignore: Sequence[str],
    observe: Observe | None,
    budget: float,
    fail_fast: bool,
    replay: str | None,
) -> Options:
    if not 0 < budget <= math.inf:
        raise CannotCheck(f"the budget must be a number of seconds above 0, not {budget}")
    ignored = Ignored([ignore] if isinstance(ignore, str) else ignore)
    return Options(
        ignored=ignored, observe=observe, budget=budget, fail_fast=fail_fast, replay=replay
    )


def _run(work: Coroutine[Any, Any, Report]) -> Report:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # an async test's own loop is running in this thread
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(uvloop.run, work).result()
    return uvloop.run(work)
