"""Find an operator's bugs on a control plane of its own. Needs the `testing` extra."""

from informers.check.checking import check
from informers.check.errors import CannotCheck
from informers.check.report import Finding, Report

__all__ = ["CannotCheck", "Finding", "Report", "check"]
