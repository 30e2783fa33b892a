"""Warn of a reconcile that does not end, and say where it is."""

import logging

from informers.controller.attempt import Attempt
from informers.controller.runner import Runner
from informers.manager.debug.reminders import Reminders
from informers.manager.debug.stacks import whereabouts

log = logging.getLogger("informers.controller")
WARN_AFTER = 30.0


class Hangs:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._reminders = runner, Reminders()

    def look(self, moment: float) -> None:
        for attempt in self._runner.unfinished():
            age = moment - attempt.started
            if self._is_overdue(attempt, age) and self._reminders.due(str(attempt.key), moment):
                log.warning(
                    "the reconcile of %s has not ended after %.0f s, and %s; %d keys are queued",
                    *(attempt.key, age, whereabouts(attempt), len(self._runner.queue)),
                    extra=attempt.log_fields,
                )

    def _is_overdue(self, attempt: Attempt, age: float) -> bool:
        """A longer `timeout=` says that long reconciles are expected, unless keys wait for them."""
        runner = self._runner
        is_expected = age < (runner.declared.timeout or 0) and not len(runner.queue)
        return age > WARN_AFTER and not is_expected
