"""Changing frozen objects: nested fields, a Secret's values, and misspelt names."""

import re
import subprocess
import sys

import pytest

from informers import (
    InvalidObject,
    ObjectMeta,
    Unstructured,
    UsageError,
    from_dict,
    replace,
    replace_at,
    to_dict,
)
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import Pod, PodStatus, Secret
from informers.testing import reconcile_once
from tests.docs.blocks import ROOT
from tests.support import Widget, widget

POD = from_dict(Pod, {"spec": {"containers": [{"name": "a"}, {"name": "b", "image": "b:1"}]}})


def test_only_the_named_place_changes():
    changed = replace_at(POD, lambda p: p.spec.containers[-1].resources.limits["cpu"], "1")
    second = {"name": "b", "image": "b:1", "resources": {"limits": {"cpu": "1"}}}
    assert changed == from_dict(Pod, {"spec": {"containers": [{"name": "a"}, second]}})
    assert changed.spec.containers[0] is POD.spec.containers[0]
    assert POD.spec.containers[1].resources.limits == {}


def test_absent_structs_are_made_but_not_to_unset_a_field():
    def user(deployment):
        return deployment.spec.template.spec.security_context.run_as_user

    pod = to_dict(replace_at(Deployment(), user, 7))["spec"]["template"]["spec"]
    assert pod == {"securityContext": {"runAsUser": 7}}
    assert replace_at(Deployment(), user, None) == Deployment()


def test_none_unsets_a_field_and_removes_a_key():
    unset = replace_at(POD, lambda p: p.spec.containers[1].image, None)
    assert to_dict(unset)["spec"]["containers"][1] == {"name": "b"}
    labelled = Pod(metadata=ObjectMeta(labels={"a": "1", "b": "2"}))
    assert replace_at(labelled, lambda p: p.metadata.labels["a"], None).metadata.labels == {
        "b": "2"
    }
    assert replace_at(POD, lambda p: p.metadata.labels["a"], None) == POD


def test_untyped_json_is_copied_and_not_edited():
    thing = from_dict(Unstructured.of("a.test/v1", "Thing"), {"spec": {"items": [{"a": 1}]}})
    changed = replace_at(thing, lambda t: t["spec"]["items"][0]["b"]["c"], 2)
    assert changed["spec"] == {"items": [{"a": 1, "b": {"c": 2}}]}
    assert thing["spec"] == {"items": [{"a": 1}]}


@pytest.mark.parametrize(
    ("path", "error", "advice"),
    [
        (lambda p: p.spec.contaners[0], TypeError, "did you mean containers?"),
        (lambda p: p.spec.containers[2].image, IndexError, "containers[2]: the list has 2 items"),
        (lambda p: p.spec.containers.image, UsageError, "Pod.spec.containers is a tuple"),
        (lambda p: p.metadata.labels.get("a"), UsageError, "may only name fields"),
        (lambda p: next(c for c in p.spec.containers), UsageError, "may only name fields"),
        (lambda p: p.spec.node_name or p.spec.hostname, UsageError, "may only name fields"),
        (lambda p: POD.spec.node_name, UsageError, "may only name fields"),
    ],
)
def test_a_wrong_path_is_explained(path, error, advice):
    with pytest.raises(error, match=re.escape(advice)):
        replace_at(POD, path, "x")


async def test_a_misspelt_field_gets_the_nearest_name():
    with pytest.raises(TypeError, match=r"PodSpec has no field node_nam: did you mean node_name\?"):
        replace(POD.spec, node_nam="a")
    with pytest.raises(TypeError, match=r"did you mean pod_ip\?"):
        PodStatus(podIP="a")

    async def reconcile(obj, ctx):
        ctx.set_status(sise=1)

    def setup(manager):
        manager.controller("widgets", manager.informer(Widget), reconcile)

    with pytest.raises(UsageError, match=r"did you mean size\?"):
        await reconcile_once(setup, widget("default"))


PROGRAM = """
from informers import Context, Manager, Resource, ResourceStatus, Struct, replace, replace_at

class Spec(Struct):
    image: str
    size: int = 1

class Status(ResourceStatus):
    ready: int = 0

class App(Resource, api="a.test/v1"):
    spec: Spec
    status: Status = Status()

async def reconcile(app: App, ctx: Context[App]) -> None:
    spec: Spec = replace(app.spec, size=2)
    replace(spec, sise=2)  # wrong
    replace(spec, size="2")  # wrong
    app = replace_at(app, lambda a: a.spec.size, 2)
    replace_at(app, lambda a: a.spec.sise, 2)  # wrong
    ctx.set_status(ready=1)
    ctx.set_status(redy=1)  # wrong
    await unchecked(ctx)

async def unchecked(ctx: Context) -> None:
    ctx.set_status(anything=1)

def setup(manager: Manager) -> None:
    manager.controller("apps", manager.informer(App), reconcile)
"""


@pytest.mark.parametrize(
    "checker",
    [
        ["mypy", "--strict", "--follow-imports=silent"],
        ["basedpyright", "--level=error", "--pythonversion=3.13", "--pythonpath", sys.executable],
    ],
    ids=lambda command: command[0],
)
def test_type_checkers_find_misspelt_fields(tmp_path, checker):
    (path := tmp_path / "app.py").write_text(PROGRAM)
    result = subprocess.run(
        [sys.executable, "-m", *checker, path], cwd=ROOT, capture_output=True, text=True
    )
    flagged = {int(line) for line in re.findall(r"app\.py:(\d+):.*error", result.stdout)}
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert flagged == {at for at, line in lines if line.endswith("# wrong")}, result.stdout
    exec(PROGRAM, {"__name__": __name__})


async def test_a_secrets_values_make_the_round_trip(cluster, namespace):
    metadata = ObjectMeta(namespace=namespace, name="s")
    built = Secret(metadata=metadata, string_data={"user": "zoë", "old": "x"})
    built = built.with_values({"password": "a\nb", "key": b"\xff\x00", "old": "y"})
    stored = await cluster.create(built)
    expected = {"user": "zoë".encode(), "old": b"y", "password": b"a\nb", "key": b"\xff\x00"}
    assert built.binary == stored.binary == expected
    patched = await cluster.patch(stored, stored.with_values({"key": None, "old": ""}))
    assert patched.text == {"user": "zoë", "old": "", "password": "a\nb"}


def test_a_secrets_values_stay_out_of_errors_and_reprs():
    secret = Secret().with_values({"key": b"hunter2\xff", "password": "hunter2"})
    with pytest.raises(InvalidObject, match=r"'key' .* read it from \.binary") as raised:
        secret.text["key"]
    assert raised.value.__context__ is None
    assert "hunter2" not in f"{raised.value} {secret.text!r} {secret.binary!r} {secret!r}"
    assert ("key" in secret.text, secret.text.get("absent")) == (True, None)
