"""Renders nginx.conf. Only numbers and parsed addresses go into it, never a user's text.

Paths are relative to the directory that nginx runs in.
"""

import os
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv6Address

from ..protocol import MAX_MESSAGE_BYTES, Port

Address = IPv4Address | IPv6Address

CONTROL_SOCKET = "control.sock"
PLACEHOLDER = "placeholder.pem"
DRAIN_SECONDS = 20

_MAIN = """\
{preamble}
daemon off;
pid nginx.pid;
error_log stderr warn;
worker_processes {workers:d};
worker_shutdown_timeout {drain:d}s;
events {{ worker_connections 4096; }}

http {{
    access_log off;
    server_tokens off;
    ignore_invalid_headers off;
    client_max_body_size 0;
    client_body_temp_path temporary;
    proxy_temp_path temporary;
    fastcgi_temp_path temporary;
    scgi_temp_path temporary;
    uwsgi_temp_path temporary;

    lua_package_path "./lua/?.lua;;";
    lua_shared_dict traffic {traffic_bytes:d};
    lua_shared_dict workers 1m;
    init_by_lua_block {{ require("gateway").load("{generation:016x}") }}
    init_worker_by_lua_block {{ require("gateway").start_worker() }}

    map $http_upgrade $websocket_upgrade {{ default ""; websocket websocket; }}
    map $http_upgrade $websocket_connection {{ default ""; websocket upgrade; }}
    proxy_http_version 1.1;
    proxy_set_header Host $gateway_host;
    proxy_set_header Upgrade $websocket_upgrade;
    proxy_set_header Connection $websocket_connection;
    proxy_connect_timeout 2s;
    proxy_request_buffering off;
    proxy_max_temp_file_size 0;
    proxy_buffer_size 16k;
    proxy_buffers 8 16k;
    proxy_redirect off;

    upstream endpoints {{
        server unix:unused.sock;  # nginx wants one; Lua supplies the real ones
        balancer_by_lua_block {{ require("gateway").balance() }}
        keepalive 256;
    }}

    server {{
        listen unix:{socket};
        set $gateway_host "";
        keepalive_timeout 0;
        client_body_buffer_size {message_bytes:d};
        location = /workers {{ content_by_lua_block {{ require("control").list_workers() }} }}
        location = /traffic {{ content_by_lua_block {{ require("control").receive_traffic() }} }}
    }}
{servers}}}
"""

_SERVER = """
    server {{
{listen}{tls}
        location / {{
            set $gateway_host "";
            access_by_lua_block {{ require("gateway").route({port:d}) }}
            proxy_pass http://endpoints;
            log_by_lua_block {{ require("gateway").log() }}
        }}
    }}
"""

_TLS = """
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate {placeholder};  # nginx wants one; Lua supplies the real ones
        ssl_certificate_key {placeholder};
        ssl_certificate_by_lua_block {{ require("gateway").handshake({port:d}) }}"""


def render(
    generation: int,
    ports: Iterable[Port],
    *,
    addresses: Sequence[Address],
    workers: int,
    modules: Iterable[str],
) -> str:
    """The configuration under which Lua loads the routes saved for `generation`."""
    preamble = [f"load_module modules/{module};" for module in modules]
    if os.geteuid() == 0:
        preamble.append("user root;")  # the only user that a user namespace has
    return _MAIN.format(
        preamble="\n".join(preamble),
        generation=generation,
        workers=workers,
        drain=DRAIN_SECONDS,
        socket=CONTROL_SOCKET,
        message_bytes=MAX_MESSAGE_BYTES,
        traffic_bytes=2 * MAX_MESSAGE_BYTES,
        servers="".join(_server(port, addresses) for port in ports),
    )


def _server(port: Port, addresses: Sequence[Address]) -> str:
    hosts = [f"[{IPv6Address(int(a))}]" if a.version == 6 else str(a) for a in addresses]
    options = " ssl http2" if port.tls else ""
    return _SERVER.format(
        listen="\n".join(f"        listen {host}:{port.number:d}{options};" for host in hosts),
        tls=_TLS.format(placeholder=PLACEHOLDER, port=port.number) if port.tls else "",
        port=port.number,
    )
