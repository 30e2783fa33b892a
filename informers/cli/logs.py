"""Log lines on stderr, as text or JSON."""

import json
import logging
from datetime import UTC, datetime

from informers.controller.attempt import ReconcileLogFilter
from informers.text import printable

_FIELDS = ("controller", "key", "reconcile_id", "trace_id", "span_id")


def _time(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _fields(record: logging.LogRecord) -> dict[str, str]:
    return {name: str(value) for name in _FIELDS if (value := getattr(record, name, ""))}


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        tags = "".join(f" {name}={value}" for name, value in _fields(record).items())
        text = f"{_time(record)} {record.levelname:<7} {record.getMessage()}{tags and ' '}{tags}"
        if record.exc_info:
            text += "\n" + self.formatException(record.exc_info)
        # Further lines are indented, so that an object's text cannot pose as a record.
        return "\n    ".join(map(printable, text.split("\n")))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def _is_news(record: logging.LogRecord) -> bool:
    """uvloop reports a fatal error if TLS data is due on a connection that we have just dropped."""
    error = record.exc_info[1] if record.exc_info else None
    is_closed = isinstance(error, RuntimeError) and str(error).endswith("the handler is closed")
    return not (is_closed and str(record.msg).startswith("Fatal error on SSL protocol"))


def log_to_stderr(level: str, style: str) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(ReconcileLogFilter())
    handler.setFormatter(_Json() if style == "json" else _Text())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.getLogger("asyncio").addFilter(_is_news)
    # At debug level, these print whole responses, Secrets included.
    for library in ("kubernetes_asyncio", "aiohttp"):
        logging.getLogger(library).setLevel(max(logging.INFO, logging.root.level))
