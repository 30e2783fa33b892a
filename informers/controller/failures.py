"""What is said about a reconcile that raised, to the two audiences that it has.

Whoever may read the object reads its condition and Events, so those never quote an exception that
we know nothing about. The log is for the operator's owner, and has everything but Secrets.
"""

import logging
import re
from collections.abc import Iterator

from informers.cache.cache import Widening
from informers.client.errors import Conflict, InvalidRequest
from informers.client.scope import Fenced
from informers.controller.attempt import Attempt, Result
from informers.controller.outcomes import (
    AwaitedCancelled,
    Blocked,
    NotOwned,
    as_text,
    explanation_of,
)
from informers.errors import InformersError
from informers.objects import Condition
from informers.text import shorten

log = logging.getLogger("informers.controller")
_CONFLICTS_PER_WARNING = 6
_LONGEST_MESSAGE = 1024
_LONGEST_CHAIN = 16
_POINTER = " (see the log of reconcile {})"
_ANY_POINTER = re.compile(r" \(see the log of reconcile [0-9a-f]+\)$")


def result_of(error: BaseException) -> Result:
    if isinstance(error, Blocked):
        return "blocked"
    if isinstance(error, Conflict | Widening):  # both pass once a cache has caught up
        return "conflict"
    if isinstance(error, Fenced):
        return "interrupted"
    return "terminal" if explanation_of(error) else "error"


def condition_for(
    type: str, attempt: Attempt, error: BaseException, stored: Condition | None, reason: str
) -> Condition:
    """`reason` is for an error that brings none. If it is as before, so is the message."""
    if explained := explanation_of(error):
        reason, message = explained.reason, attempt.hide_secrets(explained.message)
    else:
        reason = "NotOwned" if isinstance(error, NotOwned) else reason
        errors = list(leaves(error))
        message = "; ".join(dict.fromkeys(_public_text(attempt, each) for each in errors))
        if not all(_is_ours(attempt, each) for each in errors):
            message = as_text(message, _LONGEST_MESSAGE - 50)
            is_repeat = stored and _ANY_POINTER.subn("", stored.message) == (message, 1)
            pointer = _POINTER.format(attempt.id)
            message = stored.message if stored and is_repeat else message + pointer
    message = as_text(message, _LONGEST_MESSAGE)
    return Condition(type=type, status="False", reason=reason, message=message)


def _is_ours(attempt: Attempt, error: BaseException) -> bool:
    timed_out = attempt.timed_out and isinstance(error, TimeoutError)
    return timed_out or isinstance(error, InformersError | AwaitedCancelled)


def _public_text(attempt: Attempt, error: BaseException) -> str:
    if not _is_ours(attempt, error):
        return type(error).__name__
    text = attempt.hide_secrets(describe(error))
    if len(text) <= _LONGEST_MESSAGE or not (isinstance(error, InvalidRequest) and error.causes):
        return text
    # The server quotes each refused value in full, and gives its reason only after that.
    room = max(100, 800 // len(error.causes))
    causes = (shorten(attempt.hide_secrets(f"{f}: {said}"), room) for f, said in error.causes)
    return f"{text.partition(': ')[0]}: {'; '.join(causes)}"


def leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            yield from leaves(each)
    else:
        yield error


def describe(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(dict.fromkeys(map(describe, leaves(error))))
    try:
        text = str(error)
    except Exception:  # a user's `__str__` may raise anything
        return type(error).__name__
    named = f"{type(error).__name__}: {text}".removesuffix(": ")
    return text if isinstance(error, InformersError) else named


def chain_of(error: BaseException) -> list[BaseException]:
    """The error, or each error of a group, and then what led to them."""
    chain = list(leaves(error))
    for each in chain:
        cause = each.__cause__ or (None if each.__suppress_context__ else each.__context__)
        if cause is not None and len(chain) < _LONGEST_CHAIN:
            chain += [leaf for leaf in leaves(cause) if leaf not in chain]
    return chain


def describe_chain(error: BaseException) -> list[str]:
    """The error, and then what led to it."""
    causes = chain_of(error)[len(list(leaves(error))) :]
    return [describe(error), *dict.fromkeys(map(describe, causes))]


def log_failure(attempt: Attempt, error: BaseException) -> None:
    level = _level(attempt)
    if log.isEnabledFor(level):
        is_crash = attempt.result == "error" and not isinstance(error, InformersError)
        with_traceback = is_crash and not attempt.timed_out
        text = describe(error) if with_traceback else ", after ".join(describe_chain(error))
        text = "; ".join([text, *(() if with_traceback else getattr(error, "__notes__", ()))])
        details = error if with_traceback else None
        text = _sentence(attempt, text)
        attempt.secrets.log(log, level, text, details, attempt.key, attempt.log_fields)


def _level(attempt: Attempt) -> int:
    if attempt.result == "conflict":  # routine, unless they keep coming
        return logging.DEBUG if attempt.conflicts % _CONFLICTS_PER_WARNING else logging.WARNING
    return logging.INFO if attempt.result in ("blocked", "interrupted") else logging.ERROR


def _sentence(attempt: Attempt, text: str) -> str:
    if attempt.result == "conflict":
        return f"conflict {attempt.conflicts}: {text}"
    if attempt.result == "blocked":
        return f"blocked: {text}"
    if attempt.result == "terminal":
        return f"giving up until it changes: {text}"
    if (delay := attempt.next_run_in) is None:
        return text
    return f"{text}; trying again in {delay:.{'2g' if delay < 10 else '0f'}} s"
