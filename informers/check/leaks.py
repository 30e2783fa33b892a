"""Know the values of a check's Secrets, in order to find them where they do not belong."""

import base64
import json
import re
from collections.abc import Iterator, Sequence

from informers.check.leaves import flatten
from informers.check.messages import Json
from informers.check.samples import Step
from informers.check.states import secret_values
from informers.objects.secrets import SeenSecrets

_SENSITIVE = re.compile(r"pass|pwd|token|secret|key|credential|auth|private", re.IGNORECASE)
_HARMLESS = re.compile(
    r"(user|login|name|namespace|host|port|database|db|endpoint|address|server|region|bucket|"
    r"type|provider|id|public.?key|pub|crt|cert|certificate|ca|ca\.pem|email)$",
    re.IGNORECASE,
)
_URL_WITHOUT_LOGIN = re.compile(r"[a-z+:]+://[^@?]*")
_SHORTEST_HIDDEN, _SHORTEST_SENSITIVE, _SHORTEST_OTHER = 4, 6, 12


class Secrets:
    def __init__(self, steps: Sequence[Step]) -> None:
        samples = [each.body for step in steps for each in step.samples]
        public = [each["metadata"] if each["kind"] == "Secret" else each for each in samples]
        self._public = "\n".join(str(value) for value in flatten(public).values())
        self._names = {each["metadata"]["name"] for each in samples}
        self._hidden: set[str] = set()
        self._sensitive: dict[str, str] = {}
        for sample in (each for each in samples if each["kind"] == "Secret"):
            self.add(sample, sample["metadata"]["name"])

    def add(self, secret: Json, name: str) -> None:
        """A Secret often holds a user's name or a host too, and showing those is no leak."""
        for key, value in secret_values(secret).items():
            value = value.strip()
            if len(value) < _SHORTEST_HIDDEN or value in self._public:
                continue
            spellings = {value, json.dumps(value)[1:-1], repr(value)[1:-1]}
            spellings.add(base64.b64encode(value.encode()).decode())
            self._hidden |= spellings
            if self._is_sensitive(key, value):
                self._sensitive.update(dict.fromkeys(spellings, f"{key} of the Secret {name}"))

    def found_in(self, text: str) -> Iterator[str]:
        """What each value in `text` is called."""
        return (name for value, name in self._sensitive.items() if value in text)

    def hide(self, text: str) -> str:
        for value in sorted((e for e in self._hidden if e in text), key=len, reverse=True):
            text = text.replace(value, "[secret]")
        return SeenSecrets().hide(text)

    def _is_sensitive(self, key: str, value: str) -> bool:
        if _HARMLESS.search(key) or _URL_WITHOUT_LOGIN.fullmatch(value):
            return False
        if _SENSITIVE.search(key) or "://" in value:
            return len(value) >= _SHORTEST_SENSITIVE
        return len(value) >= _SHORTEST_OTHER and not any(name in value for name in self._names)
