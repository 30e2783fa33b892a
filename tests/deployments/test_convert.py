"""`deployments convert`, and kubectl's verdict on what it prints."""

import json
import re
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from informers_examples.main import main

from . import samples
from .world import follows, manifest


def run(*documents, flags=()):
    text = "\n".join(map(json.dumps, documents))
    arguments = ["deployments", "convert", "-", *flags]
    return CliRunner().invoke(main, arguments, input=text, catch_exceptions=False)


def converted(*documents, flags=()):
    result = run(*documents, flags=flags)
    assert result.exit_code == 0, result.stderr
    return list(yaml.safe_load_all(result.stdout)), result.stderr


def thing(kind, name="web", api="v1", **fields):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, **fields}


def template(*objects, parameters=(), **fields):
    return thing("Template", objects=objects, parameters=parameters, **fields)


def route(**spec):
    return thing("Route", spec={"host": "shop.test", "to": {"name": "web"}, **spec})


def generated(expression):
    return {"name": "P", "generate": "expression", "from": expression}


SERVICE = thing(
    "Service",
    spec={"ports": [{"name": "a", "port": 80, "targetPort": 8080}, {"name": "b", "port": 81}]},
)
GATEWAY = ["--gateway", "infra/public"]


def test_parameters_are_substituted_as_oc_does():
    written = {
        "${A}-key": "${A}/${B}/${UNKNOWN}/$A",
        "number": "${{N}}",
        "text": "${N}",
        "word": "${{A}}",
        "list": ["${{LIST}}"],
        "inexact": "x${{N}}",
        "unknown": "${{UNKNOWN}}",
    }
    values = {"A": "a", "B": "default", "N": 3, "LIST": "[true]"}
    parameters = [{"name": name, "value": value} for name, value in values.items()]
    source = template(thing("Shop", api="shop.test/v1", spec=written), parameters=parameters)
    (shop,), notes = converted(source, flags=["-p", 'B=x="${A}"\n'])
    assert notes == ""
    assert shop["spec"] == {
        "a-key": 'a/x="${A}"\n/${UNKNOWN}/$A',
        "number": 3,
        "text": "3",
        "word": "a",
        "list": [[True]],
        "inexact": "x${{N}}",
        "unknown": "${{UNKNOWN}}",
    }


def test_a_templates_labels_win_and_only_a_parameter_sets_a_namespace():
    fixed, chosen = thing("Secret", "fixed"), thing("Secret", "chosen")
    fixed["metadata"] |= {"namespace": "old", "labels": {"app": "own", "tier": "db"}}
    chosen["metadata"]["namespace"] = "${NS}"
    parameters = [{"name": "NS", "value": "shop"}]
    source = template(fixed, chosen, parameters=parameters, labels={"app": "${NS}"})
    objects, notes = converted(source)
    assert [each["metadata"] for each in objects] == [
        {"name": "fixed", "labels": {"app": "shop", "tier": "db"}},
        {"name": "chosen", "namespace": "shop", "labels": {"app": "shop"}},
    ]
    assert "namespace of fixed" in notes


@pytest.mark.parametrize(
    ("expression", "pattern"),
    [
        ("user[A-Z0-9]{30}x", "user[A-Z0-9]{30}x"),
        (r"[\w]{50}[\d]{9}", r"\w{50}\d{9}"),
        (r"[\a]{255}", "[a-zA-Z0-9]{255}"),
        (r"[\A]{40}", "[^a-zA-Z0-9 ]{40}"),
    ],
)
def test_a_generated_value_is_one_secret_for_the_whole_template(expression, pattern):
    secret = thing("Secret", stringData={"a": "${P}", "b": "${P}"})
    source = template(secret, parameters=[generated(expression)], message="It is ${P}")
    ((first,), notes), ((second,), _) = converted(source), converted(source)
    value = first["stringData"]["a"]
    assert re.fullmatch(pattern, value) and value == first["stringData"]["b"]
    assert first != second
    assert "P is generated" in notes and "message" in notes and value not in notes


@pytest.mark.parametrize(
    ("document", "flags", "cause"),
    [
        (template(parameters=[{"name": "A", "required": True}]), [], "it needs -p A=VALUE"),
        (template(), ["-p", "TYPO=1"], "no Template has a parameter TYPO"),
        (template(parameters=[generated("[a-z]{256}")]), [], "from 1 to 255"),
        (template(parameters=[generated("[z-a]{2}")]), [], "z-a is no range"),
        (template(parameters=[{"value": "x"}]), [], "name"),
        (template("text"), [], "list of objects"),
        ({"metadata": {"name": "web"}}, [], "kind"),
        (thing("Route", spec={}), GATEWAY, "Route web"),
        (
            template(thing("Secret", stringData={"a": "${A}" * 999}), parameters=[{"name": "A"}]),
            ["-p", "A=" + "x" * 99_999],
            "more than 64 MiB",
        ),
    ],
)
def test_bad_input_prints_its_cause_and_no_manifest(document, flags, cause):
    result = run(SERVICE, document, flags=flags)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("target", "port"), [(None, 80), (8080, 80), ("b", 81), (81, 81), ("8080", 80)]
)
def test_a_route_gets_the_port_of_its_service(target, port):
    written = route(path="/shop", **({"port": {"targetPort": target}} if target else {}))
    (made, _), notes = converted(written, SERVICE, flags=GATEWAY)
    assert (made["kind"], notes) == ("HTTPRoute", "")
    assert made["spec"] == {
        "parentRefs": [{"name": "public", "namespace": "infra"}],
        "hostnames": ["shop.test"],
        "rules": [
            {
                "matches": [{"path": {"type": "PathPrefix", "value": "/shop"}}],
                "backendRefs": [{"name": "web", "port": port}],
            }
        ],
    }


def test_an_empty_file_is_an_error():
    result = run()
    assert (result.exit_code, "holds no objects" in result.stderr) == (1, True)


def test_a_route_with_tls_is_never_served_in_plain_text():
    tls = {"termination": "edge", "insecureEdgeTerminationPolicy": "Redirect", "key": "PRIVATE"}
    other = [{"name": "next", "weight": 10}]
    written = route(
        tls=tls, port={"targetPort": 8080}, alternateBackends=other, wildcardPolicy="Subdomain"
    )
    result = run(written, SERVICE, flags=GATEWAY)
    secure, plain, _ = (each["spec"] for each in yaml.safe_load_all(result.stdout))
    assert (secure["parentRefs"][0]["port"], plain["parentRefs"][0]["port"]) == (443, 80)
    assert secure["hostnames"] == plain["hostnames"] == ["*.test"]
    assert secure["rules"][0]["backendRefs"] == [
        {"name": "web", "port": 80, "weight": 100},
        {"name": "next", "port": 8080, "weight": 10},
    ]
    assert plain["rules"][0]["filters"][0]["requestRedirect"] == {"scheme": "https"}
    assert "spec.tls" in result.stderr and "PRIVATE" not in result.output


@pytest.mark.parametrize(
    ("document", "flags", "reason"),
    [
        (route(), [], "--gateway"),
        (route(), GATEWAY, "convert it with the Service web"),
        (route(tls={"termination": "passthrough"}), GATEWAY, "cannot pass TLS"),
        (route(tls={"termination": "reencrypt"}), GATEWAY, "BackendTLSPolicy"),
        (thing("BuildConfig"), [], "nothing builds"),
        (thing("OAuthClient", api="oauth.openshift.io/v1"), [], "serves no OAuthClient"),
        (thing("Ingress", api="extensions/v1beta1"), [], "serves no Ingress"),
    ],
)
def test_what_has_no_equivalent_is_named(document, flags, reason):
    objects, notes = converted(document, flags=flags)
    assert objects == []
    assert f"{document['kind']} web is left out" in notes and reason in notes


def apply(control_plane, namespace, text):
    command = [control_plane.kubectl, "--kubeconfig", control_plane.kubeconfig, "-n", namespace]
    command += ["apply", "--dry-run=server", "-f", "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr


def test_kubectl_takes_legacy_objects(crds, control_plane, namespace):
    trigger = follows("web", kind="ImageRepository")
    trigger["imageChangeParams"]["tag"] = "v2"
    config = manifest("web", triggers=[trigger]) | {"apiVersion": "v1"}
    config["spec"]["template"]["spec"]["containers"][0]["capabilities"] = {}
    pods = manifest("db")["spec"]["template"]
    exported = thing("Service", spec={**SERVICE["spec"], "clusterIP": "172.30.0.9"})
    exported["metadata"] |= {"uid": "1", "ownerReferences": [{"uid": "2"}]}
    items = [
        config,
        thing("ImageStream", labels={"a": "b"}),
        thing("StatefulSet", api="apps/v1beta1", spec={"template": pods}),
        thing("Role", rules=[{"resources": ["pods"], "verbs": ["get"]}]),
        thing("RoleBinding", roleRef={"name": "view"}, userNames=["system:serviceaccount:a:b"]),
        exported,
    ]
    result = run(template({"kind": "List", "apiVersion": "v1", "items": items}))
    apply(control_plane, namespace, result.stdout)
    config, _, _, _, binding, service = yaml.safe_load_all(result.stdout)
    assert config["spec"]["triggers"][0]["imageChangeParams"]["from"]["name"] == "web:v2"
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": "b", "namespace": "a"}]
    assert service == SERVICE
    for named in ("containers[0].capabilities", "ImageStream web: labels", "ownerReferences"):
        assert named in result.stderr


@pytest.mark.skipif(not samples.DATA.is_dir(), reason=f"{samples.DATA} is missing")
def test_kubectl_takes_every_sample(crds, control_plane, namespace):
    flags = {"3scale-gateway": ["-p", "ACCESS_TOKEN=secret", "-p", "DOMAIN=shop.test"]}
    objects = []
    for path in samples.files():
        arguments = ["deployments", "convert", str(path), *flags.get(path.stem, ())]
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
        objects += yaml.safe_load_all(result.stdout)
    for obj in objects:
        obj["metadata"].pop("namespace", None)
    assert sum(each["kind"] == "DeploymentConfig" for each in objects) == 14
    apply(control_plane, namespace, json.dumps(thing("List", items=objects)))
