"""What both the recorder and the tests ask the product for."""

import dataclasses

from msgspec.structs import replace

from informers_examples import deployments, webapp
from informers_examples.gateway.api import KINDS
from informers_examples.gateway.certificates import self_signed
from tests.gateway import objects
from tests.support import manifests
from tests.webhooks.support import Schedule, Step, TimedStep, Times, named


def setup(manager):
    webapp.setup(manager)
    deployments.setup(manager)
    for cls in KINDS:  # as `gateway run --install-crds` does
        manager.crd(cls)


def crds():
    printed = manifests("tests.surface.subjects:setup")
    return {
        each["metadata"]["name"]: each
        for each in printed
        if each["kind"] == "CustomResourceDefinition"
    }


def gateway_plan():
    """It uses both of our annotations, and has words in place of the certificate and its key."""
    match = {
        "method": "GET",
        "headers": [{"name": "canary", "value": "yes"}],
        "queryParams": [{"name": "page", "value": "1"}],
    }
    headers = objects.modify(
        set=[{"name": "a", "value": "1"}], add=[{"name": "b", "value": "2"}], remove=["c"]
    )
    to = {"scheme": "https", "hostname": "new.example.com", "port": 8443, "statusCode": 301}
    prefix = {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/new"}
    whole = {"type": "ReplaceFullPath", "replaceFullPath": "/"}
    route = objects.route(
        "store",
        objects.rule("/", match=match, filters=[headers], web=3, missing=1),
        objects.rule("/old", filters=[objects.redirect(path=prefix, **to)]),
        objects.rule(
            match={"path": {"type": "Exact", "value": "/home"}},
            filters=[objects.redirect(path=whole)],
        ),
        hostnames=["shop.example.com"],
        meta={"annotations": {"gateway.informers/empty-backends": "strict"}},
    )
    ewma = {"annotations": {"gateway.informers/balancer": "ewma"}}
    plan = objects.plan_for(
        objects.gateway(objects.https()),
        route,
        objects.service("web", ("127.0.0.2", 8080), meta=ewma),
        objects.secret("tls", self_signed(["shop.example.com"])),
    )
    traffic = plan.configuration.traffic
    harmless = {
        listener: tuple(replace(each, chain="a chain", key="a key") for each in certificates)
        for listener, certificates in traffic.certificates.items()
    }
    configuration = replace(plan.configuration, traffic=replace(traffic, certificates=harmless))
    return dataclasses.replace(plan, configuration=configuration)


def gateway_configuration_2():
    """It uses all that format 2 added."""
    headers = {"set": [{"name": "a", "value": "1"}], "add": [{"name": "b", "value": "2"}]}
    response = {
        "type": "ResponseHeaderModifier",
        "responseHeaderModifier": {**headers, "remove": ["c"]},
    }
    prefix = {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/new"}
    cors = {
        "allowOrigins": ["https://*.example.com"],
        "allowMethods": ["PUT"],
        "allowHeaders": ["a"],
    }
    mirror = {"backendRef": {"name": "web", "port": 80}, "percent": 25}
    rule = {
        "filters": [
            response,
            {"type": "URLRewrite", "urlRewrite": {"hostname": "new.example.com", "path": prefix}},
            {"type": "CORS", "cors": {**cors, "exposeHeaders": ["b"], "allowCredentials": True}},
            {"type": "RequestMirror", "requestMirror": mirror},
        ],
        "backendRefs": [{"name": "web", "port": 80, "filters": [objects.modify(**headers)]}],
        "timeouts": {"request": "1500ms"},
    }
    return objects.plan_for(
        objects.gateway(),
        objects.route("store", rule),
        objects.service("web", ("127.0.0.2", 8080)),
        objects.policy("web", "web", "web.example.com"),
        objects.authority("ca", self_signed(["web.example.com"]).chain),
    ).configuration


def versioned_objects(kinds, namespace):
    """Each object, and the class of the version that cannot express all of it."""
    steps = [TimedStep(name=f"step-{number}", seconds=number) for number in range(40)]
    times = Times(minute="0", hour="3", zone="Asia/Tokyo", steps=steps)
    weekly = Schedule(cron="0 3 * * SUN", steps=[Step(name="dump", command="pg_dump")])
    return [
        (kinds.V2(metadata=named(namespace, "long"), spec=times), kinds.V1),
        (kinds.V1(metadata=named(namespace, "short"), spec=weekly), kinds.V2),
    ]
