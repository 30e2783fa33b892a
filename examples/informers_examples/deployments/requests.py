"""Requests for a new version: `latest ID` or `rollback VERSION ID` in an annotation.

A request is pending until `status.answer.request` repeats it. That is written together with
`latestVersion`, so a request is carried out exactly once. A copy of the object has the annotation
but not the status, so each request also gets an origin: see `origins.py`.
"""

import re
from typing import NamedTuple

from informers import replace

from . import names
from .api import DeploymentConfig
from .caches import Caches
from .origins import is_copied
from .validation import problem_with
from .versions import Version


class Request(NamedTuple):
    """A pending request. It has a `refusal` if it cannot be carried out."""

    text: str
    refusal: str = ""
    rollback_to: Version | None = None


def pending_request(config: DeploymentConfig, caches: Caches) -> Request | None:
    text = config.metadata.annotations.get(names.REQUEST, "")
    if not text or (config.status.answer and config.status.answer.request == text):
        return None
    if is_copied(config):
        return Request(text, "it was made on another object, of which this is a copy")
    history = caches.history(config)
    asked = re.fullmatch(r"(?:latest|rollback ([0-9]{1,9})) \S+", text)
    if asked is None:
        return Request(text, "a request is 'latest ID' or 'rollback VERSION ID'")
    if problem := problem_with(config):
        return Request(text, problem.message)
    if config.spec.paused:
        return Request(text, "it is paused: resume it first")
    if asked[1]:
        if (target := history.numbered(int(asked[1]))) is None:
            return Request(text, f"there is no version {asked[1]}")
        rolled_back = replace(config, spec=replace(config.spec, template=target.template))
        if problem := problem_with(rolled_back):
            return Request(text, f"with the template of version {asked[1]}, {problem.message}")
        return Request(text, rollback_to=target)
    if history.rolling_out:
        return Request(text, f"version {history.latest_number} is still rolling out")
    return Request(text, str(caches.unresolved(config) or ""))
