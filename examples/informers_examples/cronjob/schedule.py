"""What a schedule means, and the webhooks that complete and check one."""

import re
import zlib
from collections.abc import Callable
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from informers import Admission, Denied, replace

from .resources import CronJob, Schedule


def matcher(when: Schedule) -> Callable[[int], bool]:
    """Tests a minute, counted from 1970. Raises `Denied` for a schedule that makes no sense."""
    minutes, hours = _values("minute", when.minute, 59), _values("hour", when.hour, 23)
    weekdays = _values("weekday", when.weekday, 6)
    try:
        zone = UTC if when.time_zone == "UTC" else ZoneInfo(when.time_zone)
    except (KeyError, ValueError, OSError):
        raise Denied("there is no such zone", field="spec.schedule.timeZone") from None

    def matches(minute: int) -> bool:
        at = datetime.fromtimestamp(minute * 60, zone)
        return at.minute in minutes and at.hour in hours and at.isoweekday() % 7 in weekdays

    return matches


def _values(name: str, text: str, most: int) -> set[int]:
    values: set[int] = set()
    for part in text.replace("*", f"0-{most}").split(","):
        found = re.fullmatch(r"(\d\d?)(?:-(\d\d?)(?:/([1-9]\d?))?)?", part)
        if not found or not int(found[1]) <= (last := int(found[2] or found[1])) <= most:
            advice = f"write numbers up to {most}, as in 1,3 or 1-5 or */2"
            raise Denied(advice, field=f"spec.schedule.{name}")
        values.update(range(int(found[1]), last + 1, int(found[3] or 1)))
    return values


async def spread(request: Admission[CronJob]) -> CronJob | None:
    cron = request.object
    if cron.spec.schedule.minute != "H":
        return None
    schedule = replace(cron.spec.schedule, minute=str(zlib.crc32(str(cron.key).encode()) % 60))
    return replace(cron, spec=replace(cron.spec, schedule=schedule))


async def check(request: Admission[CronJob]) -> None:
    matcher(request.object.spec.schedule)
    if len(request.object.metadata.name) > 54:
        raise Denied("a Job's name leaves room for only 54 characters", field="metadata.name")
    if request.object.spec.schedule.minute == "*":
        request.warn("this runs every minute")
