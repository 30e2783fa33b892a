"""Renders nginx.conf. Only numbers, digests and parsed addresses go into it, never a user's text.

Paths are relative to the directory that nginx runs in.
"""

import os
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv6Address

from ..protocol import MAX_MESSAGE_BYTES
from .frame import Frame
from .requests import BUCKET_SECONDS

Address = IPv4Address | IPv6Address

CONTROL_SOCKET = "control.sock"
MIRROR_SOCKET = "mirror.sock"
PLACEHOLDER = "placeholder.pem"
DRAIN_SECONDS = 20
"""What open requests get when the agent stops."""
_RELOAD_DRAIN_SECONDS = 3600
_TLS_POOLS = 256

_MAIN = """\
{preamble}
daemon off;
pid nginx.pid;
error_log stderr warn;
pcre_jit on;
worker_processes {workers:d};
worker_shutdown_timeout {drain:d}s;
events {{ worker_connections 4096; }}

http {{
{access_log}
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
    lua_shared_dict counts 32m;
    lua_max_running_timers 1024;
    lua_socket_log_errors off;
    lua_transform_underscores_in_response_headers off;
    init_by_lua_block {{ require("gateway").load("{generation:016x}", {pools:d}, {{ {buckets} }}) }}
    init_worker_by_lua_block {{ require("gateway").start_worker() }}

    map $http_upgrade $websocket_upgrade {{ default ""; websocket websocket; }}
    map $http_upgrade $websocket_connection {{ default ""; websocket upgrade; }}
    proxy_http_version 1.1;
    map $http_x_forwarded_for $forwarded_for {{
        "" $remote_addr;
        default $http_x_forwarded_for,$remote_addr;
    }}
    uninitialized_variable_warn off;
    proxy_set_header Host $gateway_host;
    proxy_set_header Upgrade $websocket_upgrade;
    proxy_set_header Connection $websocket_connection;
    proxy_connect_timeout 2s;
    proxy_request_buffering off;
    proxy_max_temp_file_size 0;
    proxy_buffer_size 16k;
    proxy_buffers 8 16k;
    proxy_redirect off;
    proxy_ignore_headers X-Accel-Redirect;
    proxy_ssl_protocols TLSv1.2 TLSv1.3;
    proxy_ssl_server_name on;
    proxy_ssl_name $gateway_server_name;
    proxy_ssl_verify_depth 8;
    proxy_ssl_session_reuse off;  # a resumed session would skip the check of the certificate
{upstreams}
    server {{
        listen unix:{socket};
        set $gateway_host "";  # nginx lets Lua set only variables that are set somewhere
        set $gateway_route "";
        set $gateway_uri "";
        set $gateway_pool "";
        set $gateway_server_name "";
        access_log off;
        keepalive_timeout 0;
        client_body_buffer_size {message_bytes:d};
        location = /workers {{ content_by_lua_block {{ require("control").list_workers() }} }}
        location = /configuration {{ content_by_lua_block {{ require("control").receive() }} }}
        location = /backends {{ content_by_lua_block {{ require("control").receive_backends() }} }}
        location = /counts {{ content_by_lua_block {{ require("counts").hand_over() }} }}
    }}

    server {{
        listen unix:{mirror_socket};
        access_log off;
        large_client_header_buffers 16 16k;
        log_by_lua_block {{ require("gateway").log_copy() }}
        location / {{ access_by_lua_block {{ require("gateway").route_copy() }} }}{locations}
    }}
{servers}}}
"""

# The query is left out, as it may hold credentials. Only ASCII is kept, so a line is valid JSON.
# A pipe takes 4 KiB in one piece, so the workers' lines do not mix.
ACCESS_LOG = r"""
    map $request_uri $logged_path { "~^([!->@-~]{0,1024})" $1; }
    map $host $logged_host { "~^([!-~]{0,253})" $1; }
    log_format json escape=json
        '{"time":"$time_iso8601","client":"$remote_addr","method":"$request_method",'
        '"host":"$logged_host","path":"$logged_path","status":"$status","bytes":$body_bytes_sent,'
        '"seconds":$request_time,"route":"$gateway_route","endpoint":"$upstream_addr"}';
    access_log /dev/stdout json buffer=4k flush=1s;"""

_UPSTREAM = """
    upstream {name} {{
        server unix:unused.sock;  # nginx wants one; Lua supplies the real ones
        balancer_by_lua_block {{ require("gateway").balance() }}
        {keepalive}
    }}
"""

# A request that needs nothing but forwarding stays in the first location, which is the quickest.
_SERVER = """
    server {{
{listen}{tls}
        log_by_lua_block {{ require("gateway").log() }}
        location / {{
            access_by_lua_block {{ require("gateway").route({port:d}, {secure}) }}
            proxy_set_header Host $http_host;
            proxy_set_header Upgrade $websocket_upgrade;
            proxy_set_header Connection $websocket_connection;
            proxy_set_header X-Forwarded-For $forwarded_for;
            proxy_set_header X-Forwarded-Proto $scheme;
            proxy_pass http://endpoints;
        }}{locations}
    }}
"""

_LOCATION = """
        location @{name} {{
            access_by_lua_block {{ require("gateway").proceed() }}
            header_filter_by_lua_block {{ require("gateway").filter_headers() }}
            body_filter_by_lua_block {{ return require("gateway").filter_body() }}
            {proxy}
        }}"""

_VERIFIED = """proxy_ssl_verify on;
            proxy_ssl_trusted_certificate {file};
            proxy_pass https://$gateway_pool$gateway_uri;"""

_TLS = """
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate {placeholder};  # nginx wants one; Lua supplies the real ones
        ssl_certificate_key {placeholder};
        ssl_certificate_by_lua_block {{ require("gateway").handshake({port:d}) }}"""


def authority_file(digest: str) -> str:
    return f"{_hexadecimal(digest)}.pem"


def render(
    generation: int,
    frame: Frame,
    *,
    addresses: Sequence[Address],
    workers: int,
    modules: Iterable[str],
    access_log: bool,
) -> str:
    """The configuration under which Lua loads the routes saved for `generation`."""
    preamble = [f"load_module modules/{module};" for module in modules]
    if os.geteuid() == 0:
        preamble.append("user root;")  # the only user that a user namespace has
    locations = _locations(frame.authorities)
    return _MAIN.format(
        preamble="\n".join(preamble),
        generation=generation,
        workers=workers,
        drain=_RELOAD_DRAIN_SECONDS,
        socket=CONTROL_SOCKET,
        message_bytes=MAX_MESSAGE_BYTES,
        traffic_bytes=3 * MAX_MESSAGE_BYTES,
        access_log=ACCESS_LOG if access_log else "    access_log off;",
        mirror_socket=MIRROR_SOCKET,
        locations=locations,
        buckets=", ".join(map(str, BUCKET_SECONDS)),
        pools=_TLS_POOLS,
        upstreams=_upstreams(tls=bool(frame.authorities)),
        servers="".join(_server(*each, addresses, locations) for each in sorted(frame.sockets)),
    )


def _hexadecimal(digest: str) -> str:
    return f"{int(digest, 16):064x}"


def _upstreams(*, tls: bool) -> str:
    """nginx pools connections by address alone, so Lua gives each TLS policy its own upstream."""
    keepalive = {"endpoints": "keepalive 256;"}
    if tls:
        keepalive |= {f"pool_{n}": "keepalive 32;" for n in range(1, _TLS_POOLS + 1)}
        keepalive["unpooled"] = ""
    return "".join(_UPSTREAM.format(name=name, keepalive=line) for name, line in keepalive.items())


def _locations(authorities: Iterable[str]) -> str:
    proxies = {"plain": "proxy_pass http://endpoints$gateway_uri;"}
    for digest in sorted(authorities):
        proxies[_hexadecimal(digest)] = _VERIFIED.format(file=authority_file(digest))
    return "".join(_LOCATION.format(name=name, proxy=proxy) for name, proxy in proxies.items())


def _server(port: int, tls: bool, addresses: Sequence[Address], locations: str) -> str:
    hosts = [f"[{IPv6Address(int(a))}]" if a.version == 6 else str(a) for a in addresses]
    options = " ssl http2" if tls else ""
    return _SERVER.format(
        listen="\n".join(f"        listen {host}:{port:d}{options};" for host in hosts),
        tls=_TLS.format(placeholder=PLACEHOLDER, port=port) if tls else "",
        port=port,
        secure="true" if tls else "false",
        locations=locations,
    )
