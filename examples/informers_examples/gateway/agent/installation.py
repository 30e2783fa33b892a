"""Finds nginx and its Lua module on this machine."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from informers import InformersError

LUA = Path(__file__).with_name("lua")
_MODULES = ("ndk_http_module.so", "ngx_http_lua_module.so")  # in the order they must load
INSTALL_ADVICE = "on Debian or Ubuntu: sudo apt-get install nginx libnginx-mod-http-lua lua-cjson"


class NginxError(InformersError):
    """nginx is missing, rejects a configuration, or does not answer."""


@dataclass(frozen=True)
class Installation:
    """`modules` is empty if Lua is compiled into the program."""

    program: str
    modules: tuple[Path, ...]


def find_nginx() -> Installation:
    """Raises `NginxError`, saying what to install."""
    if not sys.platform.startswith("linux"):
        raise NginxError("the gateway agent runs on Linux only")
    program = shutil.which("nginx", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    if program is None:
        raise NginxError(f"nginx is not installed; {INSTALL_ADVICE}")
    build = subprocess.run([program, "-V"], capture_output=True, text=True, timeout=30).stderr
    if re.search(r"--add-module=\S*(ngx_lua|lua-nginx)", build):
        return Installation(program, ())
    directory = re.search(r"--modules-path=(\S+)", build)
    modules = tuple(Path(directory[1], name) for name in _MODULES) if directory else ()
    if not modules or not all(module.exists() for module in modules):
        raise NginxError(f"nginx has no Lua module; {INSTALL_ADVICE}")
    return Installation(program, modules)


def balancers() -> frozenset[str]:
    """The names that a Service may ask for: one per Lua file."""
    return frozenset(path.stem for path in (LUA / "balancers").glob("*.lua"))
