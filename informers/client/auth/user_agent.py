"""Tell the server, and so its audit log, who is asking."""

import platform
import re
import sys
from pathlib import Path

from informers.version import VERSION


def user_agent(program: str = "") -> str:
    """Such as `informers/0.2.0 (linux/x86_64) shop`.

    Our name comes first: what precedes the slash is the field manager of a write that names none.
    """
    if not program:
        script = Path(sys.argv[0] if sys.argv else "")
        program = script.parent.name if script.stem == "__main__" else script.stem
    token = re.sub(r"[^\w.-]+", "-", program, flags=re.ASCII)[:63].strip("-") or "python"
    return f"informers/{VERSION} ({sys.platform}/{platform.machine()}) {token}"
