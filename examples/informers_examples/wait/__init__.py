"""Wait for rollouts, and learn what blocks them."""

from .manifests import targets_in
from .report import Blocker, Report
from .targets import Target
from .waiter import Waiter

__all__ = ["Blocker", "Report", "Target", "Waiter", "targets_in"]
