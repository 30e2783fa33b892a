"""Each planted bug with the name that it must get, and each right operator."""

from pathlib import Path

from informers.check import check
from tests.check import planted, unusual

SAMPLES = Path(__file__).parent / "samples"
STEPS = {
    "pages": ["note.yaml", "note-changed.yaml"],
    "letters": ["note.yaml"],
    "logins": ["note.yaml"],
    "grants": ["note.yaml", "note-changed.yaml"],
    "themes": ["themed.yaml", "theme-changed.yaml"],
    "archives": ["note.yaml"],
    "alarms": ["alarm.yaml"],
    "busy": ["note.yaml", "note-changed.yaml"],
    "migrations": ["note.yaml", "note-changed.yaml"],
    "volumes": ["note.yaml"],
    "tenants": ["note.yaml"],
}
BUGS = [
    ("archives", "early", "half-done"),
    ("logins", "twice", "duplicate"),
    ("archives", "strict", "hung-deletion"),
    ("pages", "swallowed", "swallowed-error"),
    ("letters", "swallowed", "swallowed-error"),
    ("themes", "stale", "stale-cache"),
    ("archives", "edge", "missed-change"),
    ("themes", "name", "old-uid"),
    ("themes", "unwatched", "missing-watch"),
    ("pages", "stamp", "needless-write"),
    ("logins", "anew", "made-anew"),
    ("themes", "drift", "unhealed-drift"),
    ("grants", "rules", "unhealed-drift"),
    ("grants", "quota", "unhealed-drift"),
    ("grants", "copy", "unhealed-drift"),
    ("grants", "swallowed", "swallowed-error"),
    ("pages", "stuck", "stuck-field"),
    ("pages", "leftover", "leftover"),
    ("pages", "zero", "exception"),
    ("alarms", "validator", "exception"),
    ("alarms", "swapped", "round-trip"),
    ("pages", "forbidden", "undeclared-permission"),
    ("pages", "hot", "hot-loop"),
    ("archives", "stuck", "hung-deletion"),
    ("pages", "stray", "left-behind"),
    ("pages", "blocking", "blocked-loop"),
    ("themes", "mutation", "changed-cache"),
    ("logins", "leak", "secret-leak"),
    ("logins", "shown", "secret-leak"),
]


def checked(operator, *bugs, steps=None, **options):
    steps = [SAMPLES / name for name in steps or STEPS[operator]]
    observe = planted.files if operator == "archives" else None
    settings = planted.Settings(bugs=bugs)
    setup = getattr(planted, operator, None) or getattr(unusual, operator)
    return check(setup, *steps, settings=settings, observe=observe, **options)


def problems(report):
    return sorted(each.problem for each in report.findings)
