"""The handle that declaring a controller gives back."""

from informers.controller.runner import Runner
from informers.controller.triggers import Cause
from informers.errors import UsageError
from informers.objects import Key


class Controller:
    """A declared controller. Get one from `manager.controller` or `manager.key_controller`."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @property
    def name(self) -> str:
        """Labels its metrics and logs, and is its field manager."""
        return self._runner.declared.name

    def enqueue(self, key: Key) -> None:
        """Have `key` reconciled, for a cause that no informer sees. Never blocks.

        Call it on the event loop's thread. Keys given before the manager starts are kept. It
        reaches only this replica, so call it on each of them.
        """
        if type(key) is not Key:
            raise UsageError(f"enqueue takes a Key(namespace, name), not a {type(key).__name__}")
        self._runner.wake(key, Cause("enqueued"))

    def __repr__(self) -> str:
        return f"<Controller {self.name}>"
