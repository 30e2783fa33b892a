"""Terse makers of the objects that the builder reads."""

import base64

from informers import from_dict
from informers.api.core_v1 import Namespace, Secret, Service
from informers.api.discovery_v1 import EndpointSlice
from informers_examples.gateway.agent.installation import balancers
from informers_examples.gateway.api import (
    AuthorityMap,
    BackendTLSPolicy,
    Gateway,
    GatewayClass,
    HTTPRoute,
    ReferenceGrant,
)
from informers_examples.gateway.builder.build import build
from informers_examples.gateway.builder.world import World, targets_of


def made(cls, name, *, namespace="shop", meta=None, **body):
    metadata = {"name": name, "namespace": namespace, "uid": name, "generation": 1, **(meta or {})}
    return from_dict(cls, {"metadata": metadata, **body})


def http(port=80, name="http", **more):
    return {"name": name, "port": port, "protocol": "HTTP", **more}


def https(port=443, name="https", secrets=("tls",), **more):
    references = [{"name": secret} for secret in secrets]
    return http(port, name, protocol="HTTPS", tls={"certificateRefs": references}, **more)


def gateway(*listeners, **spec):
    listeners = list(listeners or [http()])
    return made(Gateway, "edge", spec={"gatewayClassName": "nginx", "listeners": listeners, **spec})


def route(name, *rules, hostnames=(), parent=None, **options):
    parents = [{"name": "edge", "namespace": "shop", **(parent or {})}]
    spec = {"parentRefs": parents, "hostnames": list(hostnames), "rules": list(rules)}
    return made(HTTPRoute, name, spec=spec, **options)


def rule(path="/", *, match=None, filters=(), **weights):
    return {
        "matches": [{"path": {"value": path}, **(match or {})}],
        "filters": list(filters),
        "backendRefs": [{"name": name, "port": 80, "weight": w} for name, w in weights.items()],
    }


def modify(**changes):
    return {"type": "RequestHeaderModifier", "requestHeaderModifier": changes}


def redirect(**parts):
    return {"type": "RequestRedirect", "requestRedirect": parts}


def service(name, *endpoints, ready=None, **options):
    """A Service, and a slice for each (address, port)."""
    return [
        made(Service, name, spec={"ports": [{"port": 80}]}, **options),
        *(
            made(
                EndpointSlice,
                name,
                addressType="IPv6" if ":" in address else "IPv4",
                ports=[{"port": port}],
                endpoints=[{"addresses": [address], "conditions": {"ready": ready}}],
                **options,
            )
            for address, port in endpoints
        ),
    ]


def secret(name, certificate):
    pems = {"tls.crt": certificate.chain, "tls.key": certificate.key}
    return made(
        Secret, name, data={k: base64.b64encode(v.encode()).decode() for k, v in pems.items()}
    )


def authority(name, pem):
    return made(AuthorityMap, name, data={"ca.crt": pem})


def policy(name, target, hostname="a.test", *, ca="ca", section=None, meta=None, **validation):
    references = [{"group": "", "kind": "ConfigMap", "name": ca}]
    spec = {
        "targetRefs": [{"group": "", "kind": "Service", "name": target, "sectionName": section}],
        "validation": {"hostname": hostname, "caCertificateRefs": references, **validation},
    }
    return made(BackendTLSPolicy, name, spec=spec, meta=meta)


def plan_for(gateway, *objects):
    return build(gateway, world_of(*objects))


def world_of(*objects):
    flat = [each for item in objects for each in (item if isinstance(item, list) else [item])]

    def every(cls):
        return [each for each in flat if isinstance(each, cls)]

    def lookup(cls):
        return {each.key: each for each in every(cls)}.get

    return World(
        gateway_class=lookup(GatewayClass),
        namespace=lookup(Namespace),
        service=lookup(Service),
        secret=lookup(Secret),
        config_map=lookup(AuthorityMap),
        policies_of_service=lambda key: [
            each for each in every(BackendTLSPolicy) if key in dict(targets_of(each))
        ],
        routes_of_gateway=lambda _: every(HTTPRoute),
        slices_of_service=lambda key: [each for each in every(EndpointSlice) if each.key == key],
        grants_in_namespace=lambda name: [
            each for each in every(ReferenceGrant) if each.metadata.namespace == name
        ],
        balancers=balancers(),
    )
