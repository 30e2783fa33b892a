import pytest

from informers import Key, NotFound, UsageError, find_condition
from informers.api.core_v1 import ConfigMap, Secret
from informers.testing import reconcile_once
from tests.docs.blocks import ROOT
from tests.support import Widget, config_map, widget

pytest_plugins = ["pytester"]


def one_controller(reconcile, **options):
    def setup(manager):
        owns = [manager.informer(ConfigMap), manager.informer(Secret)]
        manager.controller("c", manager.informer(Widget), reconcile, owns=owns, **options)

    return setup


async def test_manifests_are_applied_with_an_owner_and_text_secrets_as_data():
    async def reconcile(obj, ctx):
        body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}
        assert (await ctx.apply({**body, "stringData": {"a": "b"}})).data == {"a": "Yg=="}
        ctx.requeue_after(60)
        ctx.requeue_after(5)

    outcome = await reconcile_once(one_controller(reconcile, condition="Ready"), widget("shop"))
    (secret,) = outcome.applied(Secret)
    assert (secret.key, secret.metadata.controller.kind) == (Key("shop", "s"), "Widget")
    assert (
        outcome.requeue_after,
        find_condition(outcome.object.status.conditions, "Ready").status,
    ) == (5, "True")


async def test_direct_reads_see_only_the_given_objects():
    async def reconcile(obj, ctx):
        ctx.set_status(note=(await ctx.cluster.get(ConfigMap, "a")).data["k"])

    setup = one_controller(reconcile)
    outcome = await reconcile_once(setup, widget(""), config_map("", "a", k="v"))
    assert outcome.object.status.note == "v"
    with pytest.raises(NotFound):
        await reconcile_once(setup, widget(""))


async def test_create_takes_the_options_of_a_real_cluster():
    async def reconcile(obj, ctx):
        await ctx.cluster.create(config_map("shop", "a"), strict=False)

    outcome = await reconcile_once(one_controller(reconcile), widget("shop"))
    assert [write.verb for write in outcome.writes] == ["create"]


async def returns_a_delay(obj, ctx):
    return 30


async def sets_an_unknown_field(obj, ctx):
    ctx.set_status(colour="red")


async def applies_elsewhere(obj, ctx):
    await ctx.apply(config_map("elsewhere", "a"))


async def applies_a_kind_it_does_not_own(obj, ctx):
    await ctx.apply(widget("", "child"))


@pytest.mark.parametrize(
    ("reconcile", "advice"),
    [
        (returns_a_delay, r"ctx.requeue_after\(seconds\)"),
        (sets_an_unknown_field, "WidgetStatus has no field colour"),
        (applies_elsewhere, "pass owned=False"),
        (applies_a_kind_it_does_not_own, r"add owns=\[manager.informer\(Widget\)\]"),
        (lambda obj, ctx: None, "must be an `async def`"),
    ],
)
async def test_a_mistake_in_a_reconciler_says_what_to_change(reconcile, advice):
    with pytest.raises(UsageError, match=advice):
        await reconcile_once(one_controller(reconcile), widget(""))


def test_the_plugin_fails_a_test_that_changes_a_cached_object(pytester, control_plane, namespace):
    pytester.makepyfile(f"""
        import asyncio
        from kubernetes_asyncio.client import V1ConfigMap
        from informers import connect
        from tests.support import config_map

        async def mutate():
            async with connect({str(control_plane.kubeconfig)!r}) as cluster:
                await cluster.create(config_map({namespace!r}, "a", k="v"))
                async with cluster.informer(V1ConfigMap, namespace={namespace!r}) as maps:
                    maps.get("a").data["k"] = "changed"

        def test_mutation():
            asyncio.run(mutate())
    """)
    result = pytester.runpytest_subprocess("-o", f"pythonpath={ROOT}")
    result.stdout.fnmatch_lines([f"E *the cached ConfigMap {namespace}/a was changed at *data.k"])
    result.assert_outcomes(failed=1)
