"""The log line for a reconcile that raised."""

import logging
import traceback
from collections.abc import Callable

from informers.controller.attempt import Attempt
from informers.controller.status import describe
from informers.errors import InformersError

log = logging.getLogger("informers.controller")
Redact = Callable[[Attempt, BaseException, str], str]
_CONFLICTS_PER_WARNING = 6


def log_failure(attempt: Attempt, error: BaseException, redact: Redact) -> None:
    level = _level(attempt)
    if not log.isEnabledFor(level):
        return

    def fit(text: str) -> str:  # a lone surrogate would make a UTF-8 handler lose the record
        return redact(attempt, error, text).encode(errors="backslashreplace").decode()

    message, details = fit(_sentence(attempt, error)), None
    if attempt.result == "error" and not (isinstance(error, InformersError) or attempt.timed_out):
        printed = "".join(traceback.format_exception(error))
        if (safe := fit(printed)) == printed:
            details = error
        else:  # a handler would print the exception's own text
            message += "\n" + safe.rstrip()
    log.log(level, "%s", message, exc_info=details, extra=attempt.log_fields)


def _level(attempt: Attempt) -> int:
    if attempt.result == "conflict":  # routine, unless they keep coming
        return logging.DEBUG if attempt.conflicts % _CONFLICTS_PER_WARNING else logging.WARNING
    return logging.INFO if attempt.result in ("blocked", "interrupted") else logging.ERROR


def _sentence(attempt: Attempt, error: BaseException) -> str:
    if attempt.result == "conflict":
        return f"conflict {attempt.conflicts}: {describe(error)}"
    if attempt.result == "blocked":
        return f"blocked: {describe(error)}"
    if attempt.result == "terminal":
        return f"giving up until it changes: {describe(error)}"
    if (delay := attempt.next_run_in) is None:
        return describe(error)
    return f"{describe(error)}; trying again in {delay:.{'2g' if delay < 10 else '0f'}} s"
