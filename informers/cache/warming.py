"""Do ahead of time the work that the first informer of a class would do."""

from informers.cache.decoding.intake import Intake
from informers.cache.spec import WatchSpec
from informers.cache.store import Store
from informers.client.api import list_call
from informers.client.codec import codec_for


def warm_up(cls: type) -> None:
    """What is learnt about a class is kept with it, so every forked process then has it."""
    Intake(WatchSpec(cls), Store(), list_call(codec_for(cls), "", "", ""))
