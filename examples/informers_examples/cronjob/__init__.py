"""An operator with two versions, a mutator and a validator: it runs Jobs on a schedule."""

from .controller import setup
from .resources import CronJob, CronJobV1

__all__ = ["CronJob", "CronJobV1", "setup"]
