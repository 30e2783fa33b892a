"""CEL rules for what OpenAPI's keywords cannot check: multiples of a fraction, and map keys.

The server refuses a whole CRD if its rules might cost too much, and it assumes that a list or map
without a limit fills the largest request. So each rule is added only where it fits the budget.
`declared.py` reads these rules back.
"""

import json
import math

from informers.schema.keywords import Schema, add_check, add_rule

MULTIPLE_MESSAGE = "must be a multiple of "
KEYS_MESSAGE = "each key must "
MOST_CHECKED_KEYS = 10_000

_MOST_NUMBERS = 3 * 2**20 // 2  # in a request of 3 MiB, at a digit and a comma for each
_ROUNDER = 1.5 * 2**52  # adding this to a float leaves no room for a fraction


class Budget:
    """The cost that the rules of one CRD may still have, in the server's units."""

    _FOR_ONE_RULE = 10_000_000

    def __init__(self) -> None:
        self._left = 60_000_000.0  # of the server's 100 million; the rest is for the user's rules

    def spend(self, cost: float) -> bool:
        """Whether a rule of this cost fits. If it does, it is counted."""
        fits = cost <= min(self._FOR_ONE_RULE, self._left)
        self._left -= cost if fits else 0
        return fits


def check_multiple(schema: Schema, step: float, copies: float, budget: Budget) -> None:
    """Require a multiple of `step`, of a number that an object may hold `copies` times.

    The server's own `multipleOf` refuses 19.99 as a multiple of 0.01, and every whole number too.
    Both rules here allow for the error of binary fractions.
    """
    if budget.spend(80 * copies):
        error = f"n - (n + {_ROUNDER!r} - {_ROUNDER!r})"
        rule = f"[self / {step!r}].all(n, [{error}].all(e, e * e <= 1e-18 + n * n * 1e-30))"
    elif budget.spend(5 * (_MOST_NUMBERS if math.isinf(copies) else copies)):
        # This one counts thousandths of a step. The factor is a little too large, so that
        # `int`, which rounds towards zero, does not lose a whole thousandth to a tiny error.
        rule = f"int(self * {1000 / step * (1 + 1e-15)!r}) % 1000 == 0"
    else:
        return
    add_rule(schema, {"rule": rule, "message": f"{MULTIPLE_MESSAGE}{step!r}"})


def check_listed_keys(schema: Schema, keys: list[str], copies: float, budget: Budget) -> None:
    """Limit a map to these keys."""
    listed = json.dumps(keys, ensure_ascii=False)
    if budget.spend((len(keys) * (len(keys) + 20) + 10) * copies):
        schema["maxProperties"] = min(len(keys), schema.get("maxProperties", math.inf))
        rule = f"self.all(key, key in {listed})"
        add_rule(schema, {"rule": rule, "message": f"{KEYS_MESSAGE}be one of {listed}"})
    else:  # the keys become fields, so the server treats any other as an unknown field
        schema["properties"] = dict.fromkeys(keys, schema.pop("additionalProperties"))
        add_check(schema, {"maxProperties": len(keys)})


def check_key_text(schema: Schema, key: Schema, copies: float, budget: Budget) -> bool:
    """Require a map's keys to have the pattern and length of `key`. False if that cannot fit."""
    tests = {}
    if "pattern" in key:
        pattern = json.dumps(key["pattern"], ensure_ascii=False)
        wording = f"be a {key['format']}" if "format" in key else f"match {pattern}"
        tests[f"key.matches({pattern})"] = wording
    for keyword, sign, words in (("minLength", ">=", "at least"), ("maxLength", "<=", "at most")):
        if keyword in key:
            tests[f"size(key) {sign} {key[keyword]}"] = f"have {words} {key[keyword]} characters"
    if not tests:
        return True
    most = schema.get("maxProperties", MOST_CHECKED_KEYS)
    if not budget.spend(most * (len(key.get("pattern", "")) / 4 + 20) * copies):
        return False
    schema["maxProperties"] = most
    rule = f"self.all(key, {' && '.join(tests)})"
    add_rule(schema, {"rule": rule, "message": KEYS_MESSAGE + " and ".join(tests.values())})
    return True
