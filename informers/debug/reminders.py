"""Keep a warning that stays true from filling the log."""

_INTERVAL = 60.0
_MOST_PER_INTERVAL = 10


class Reminders:
    def __init__(self) -> None:
        self._said: dict[str, float] = {}

    def due(self, subject: str, moment: float) -> bool:
        """True once a minute for each subject, and for ten subjects in a minute at most."""
        self._said = {each: at for each, at in self._said.items() if moment - at < _INTERVAL}
        if subject in self._said or len(self._said) >= _MOST_PER_INTERVAL:
            return False
        self._said[subject] = moment
        return True
