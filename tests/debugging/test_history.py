"""What the history keeps, and what it must never hold."""

import base64
import gc
import json
import weakref

import pytest

from informers import (
    Blocked,
    Conflict,
    Key,
    ObjectMeta,
    Resource,
    Struct,
    Unstructured,
    from_dict,
    to_dict,
)
from informers.api.core_v1 import Secret
from informers.controller.attempt import Attempt
from informers.controller.secrets import CachedSecrets
from informers.manager.debug import history
from informers.manager.debug.history import History
from informers.manager.debug.redaction import safe_description
from tests.support import config_map, widget

PASSWORD = "correct-horse-battery-staple"


def new_history(busy=lambda key: False):
    return History(busy, CachedSecrets([]))


def ended(name, error=None, obj=None):
    attempt = Attempt("c", Key("n", name), obj, (), 0, None, None, None)
    attempt.result, attempt.error = ("error" if error else "success"), error
    return attempt


def secret(namespace="n"):
    data = {"password": base64.b64encode(PASSWORD.encode()).decode()}
    return Secret(metadata=ObjectMeta(namespace=namespace, name="s"), data=data)


def test_healthy_keys_evict_neither_a_failed_nor_a_running_one():
    kept = new_history(busy=lambda key: key.name == "hung")
    kept.record(ended("stuck", ValueError("no")))
    kept.record(ended("hung"))
    for number in range(10_000):
        kept.record(ended(f"fine-{number}"))
    assert kept.of(Key("n", "stuck"))[0].error == "ValueError: no"
    assert kept.of(Key("n", "hung"))
    assert not kept.of(Key("n", "fine-0"))
    assert len(kept.healthy) == history.HEALTHY_KEYS_KEPT


@pytest.mark.parametrize("others_exist", [False, True])
def test_failed_keys_are_bounded_and_deleted_ones_evict_none(others_exist):
    kept = new_history()
    kept.record(ended("stuck", ValueError()))
    for name in map(str, range(5000)):
        kept.record(ended(name, ValueError()))
        if not others_exist:
            kept.forget(Key("n", name))
    assert len(kept.troubled) == (history.TROUBLED_KEYS_KEPT if others_exist else 1)
    assert bool(kept.of(Key("n", "stuck"))) != others_exist


def test_a_key_keeps_its_last_runs_and_counts_them_all():
    kept = new_history()
    for _ in range(20):
        kept.record(ended("k", ValueError()))
    kept.record(ended("k"))
    runs = kept.of(Key("n", "k"))
    assert [run.number for run in runs] == list(range(14, 22))
    assert [run.failures_in_a_row for run in runs[-2:]] == [20, 0]
    assert not kept.troubled


def test_neither_the_object_nor_the_exception_is_kept_alive():
    class Thing(Exception):
        pass

    kept = new_history()
    attempt = ended("k", Thing(), Thing())
    references = [weakref.ref(each) for each in (attempt, attempt.error, attempt.object)]
    kept.record(attempt)
    del attempt
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


@pytest.mark.parametrize(
    "quote",
    [
        repr,
        to_dict,
        lambda obj: json.dumps(to_dict(obj)),
        lambda obj: json.dumps(json.dumps(to_dict(obj))),
        lambda obj: "map[data:map[a:contents]]",
    ],
)
def test_an_object_quoted_in_an_error_is_hidden(quote):
    error = ValueError(f"refused {quote(config_map('n', 'c', a='contents'))} today")
    text = safe_description(error)
    assert "contents" not in text
    assert text.startswith("ValueError: refused ")
    assert text.endswith(" today")


class Login(Resource, api="v1", kind="Secret"):
    class Data(Struct):
        password: bytes

    data: Data


class AnySecret(Unstructured, api="v1", kind="Secret"):
    pass


@pytest.mark.parametrize("cls", [Secret, Login, AnySecret])
@pytest.mark.parametrize("quoted", [PASSWORD, PASSWORD[:20], secret().data["password"]])
def test_the_values_of_a_secret_in_a_variable_are_hidden(cls, quoted):
    def log_in(credentials):
        raise PermissionError(f"{quoted} is wrong")

    with pytest.raises(PermissionError) as raised:
        log_in(from_dict(cls, to_dict(secret())))
    assert safe_description(raised.value) == "PermissionError: [secret] is wrong"


def test_error_text_is_short_and_printable_whatever_was_raised():
    class Broken(Exception):
        def __str__(self):
            raise RuntimeError

    assert safe_description(Broken()) == "Broken"
    text = safe_description(ValueError("\x1b[2J\n\ud800" + "A(" * 10**6))
    assert len(text) == 500
    assert text.isprintable()


async def test_no_route_shows_a_body_or_a_secret(manager, cluster, namespace, ask):
    secrets = manager.informer(Secret)

    async def reconcile(obj, ctx):
        await ctx.apply(config_map(namespace, "child", text="written-body"), owned=False)
        int(base64.b64decode(secrets.get(Key(namespace, "s")).data["password"]))

    await cluster.create(secret(namespace))
    stored = await cluster.create(widget(namespace, parts=["stored-body"]))
    manager.controller("c", manager.informer(type(stored)), reconcile)
    async with manager:
        found = await ask(manager).until("w", "backing_off")
        assert found["summary"].endswith("invalid literal for int() with base 10: b'[secret]'")
        others = [await ask(manager).text(path) for path in ("/debug/state", "/metrics")]
    for forbidden in (PASSWORD, secret().data["password"], "written-body", "stored-body"):
        assert forbidden not in json.dumps([found, *others])


@pytest.mark.parametrize(
    ("state", "error"), [("backing_off", Conflict), ("blocked", lambda text: Blocked("No", text))]
)
async def test_a_conflict_or_a_block_shows_no_cached_secret(
    state, error, manager, cluster, namespace, ask
):
    secrets = manager.informer(Secret)

    async def reconcile(obj, ctx):
        raise error(base64.b64decode(secrets.get(Key(namespace, "s")).data["password"]).decode())

    await cluster.create(secret(namespace))
    stored = await cluster.create(widget(namespace))
    manager.controller("c", manager.informer(type(stored)), reconcile)
    async with manager:
        found = await ask(manager).until("w", state)
    assert found["summary"].endswith("[secret]")
    assert PASSWORD not in json.dumps(found)
