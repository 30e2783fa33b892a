"""The live page, in a real browser."""

import re
import shutil
import socket

import pytest
from playwright.async_api import async_playwright, expect

from informers import Blocked, Forbidden, Key, Manager, connect
from informers.api.core_v1 import ConfigMap
from tests.debugging.test_incidents import incident
from tests.debugging.test_states import Numbers
from tests.support import config_map, eventually
from tests.webhooks.support import local_manager, refuse

HOSTILE = """<img src=x onerror="document.title='hacked'"></script><script>alert(1)</script>"""
HOSTILE_KEY = Key("<b>x", '"><svg onload=alert(1)>#&key=%zz')
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture
async def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=45_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=[ONLY_LOOPBACK])
        yield await browser.new_page()
        await browser.close()


async def test_the_page_is_live_self_contained_and_shows_text_as_text(cluster, namespace, page):
    problems, requests, trouble = [], [], {HOSTILE_KEY}
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("dialog", lambda dialog: problems.append(dialog))
    page.on("request", lambda request: requests.append(request.url))

    async def reconcile(key, ctx):
        if key in trouble:
            raise Blocked("Hostile", HOSTILE + "W" * 300)

    await cluster.create(config_map(namespace, "odd", size="large"))
    manager = Manager(cluster, namespace=namespace, listen="127.0.0.1:0", lease=f"{namespace}/lock")
    manager.informer(Numbers)
    controller = manager.key_controller("shop", reconcile, source=manager.informer(ConfigMap))
    async with manager:
        await page.goto(f"{manager.url}/debug")
        await expect(page.locator("#status")).to_have_text("healthyreadyleader")
        await expect(page.locator("#ownership")).to_contain_text("(this replica)")
        await expect(page.locator("#informers")).to_contain_text("odd does not fit the class")
        await expect(page.locator("#controllers")).to_contain_text("shop ConfigMap")

        controller.enqueue(HOSTILE_KEY)
        await page.locator("#attention a").click()
        explanation = page.locator("#explanation")
        await expect(explanation).to_contain_text(HOSTILE)
        await expect(explanation.locator("h2")).to_contain_text(str(HOSTILE_KEY))
        assert await page.locator("main img, main svg, main script").count() == 0
        for width in (1280, 400):
            await page.set_viewport_size({"width": width, "height": 800})
            assert await page.evaluate("document.documentElement.scrollWidth") <= width

        trouble.clear()
        controller.enqueue(HOSTILE_KEY)
        await expect(explanation.locator("h2 .pill")).to_have_text("idle")
        await expect(page.locator("#attention a")).to_have_count(0)

        await page.get_by_label("Key").fill(f"{namespace}/odd")
        await page.get_by_role("button").click()
        await expect(explanation).to_contain_text("the first pass over the cache")

        colours = set()
        for scheme in ("light", "dark"):
            await page.emulate_media(color_scheme=scheme)
            colours.add(await page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(colours) == 2
        assert problems == []
    await expect(page.locator("#status")).to_have_text("no answer")
    assert all(url.startswith(manager.url) for url in requests)


async def test_a_large_incident(cluster, namespace, page):
    incident(manager := Manager(cluster, namespace=namespace, listen="127.0.0.1:0"))
    rows = page.locator("#attention a")
    async with manager:
        await page.goto(f"{manager.url}/debug/")
        await expect(page).to_have_title("(61) informers")
        await expect(rows.first).to_contain_text("zoo/crash")
        await expect(page.locator("#charts .bars i.wait")).to_have_count(1)

        # The crash's text changes at every refresh.
        await rows.nth(3).focus()
        await rows.first.locator("p").evaluate("node => getSelection().selectAllChildren(node)")
        held = "[document.activeElement.href, getSelection().toString()]"
        before = await page.evaluate(held)
        for _ in range(2):
            await page.wait_for_event("response", lambda answer: "attention" in answer.url)
        assert await page.evaluate(held) == before and "price" in before[1]
        await page.evaluate("getSelection().empty()")

        await page.get_by_text("Next").click()
        await expect(rows).to_have_count(11)
        await page.locator("#causes a", has_text="KeyError").click()
        await expect(rows).to_have_count(1)
        await page.get_by_text("Show all").click()
        await page.get_by_label("Only in").select_option("team-1")
        await expect(rows).to_have_count(30)
        await page.get_by_label("Key").press_sequentially("op-07")
        await expect(page.locator("#matches a")).to_have_count(1)

        await page.set_viewport_size({"width": 420, "height": 800})
        await page.locator("#matches a").click()
        await expect(page.locator("#explanation")).to_contain_text("shop-07 waits")
        clipped = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(e => e.id)"
        assert await page.locator("html, section").evaluate_all(clipped) == []
        assert (await page.get_by_text("Close").bounding_box())["height"] < 30
    await expect(page.locator("#doubt")).to_contain_text(re.compile(r"Cannot reach 127.* s old"))
    await expect(page).to_have_title("(61, unreachable) informers")
    await expect(page.locator("main")).to_have_css("opacity", "0.5")


async def test_stale_caches_are_always_in_view(fault_proxy, namespace, page):
    manager = Manager(connect(fault_proxy.kubeconfig), namespace=namespace, listen="127.0.0.1:0")
    incident(manager)
    manager.informer(ConfigMap)
    async with manager:
        await page.set_viewport_size({"width": 940, "height": 700})
        await page.goto(f"{manager.url}/debug/")
        fault_proxy.fail(503)
        fault_proxy.drop()
        await page.locator("#attention a").first.click()
        stale = re.compile(r"Stale: .* last heard from the API server .* ago")
        await expect(page.locator("#explanation")).to_contain_text(stale)
        await page.locator("#informers").scroll_into_view_if_needed()
        assert await page.evaluate("scrollY") > 0
        await expect(page.locator("#doubt")).to_contain_text(stale)
        await expect(page.locator("#doubt")).to_be_in_viewport()


@pytest.mark.parametrize("shards", [None, 2])
async def test_a_replica_says_what_it_cannot_see(shards, control_plane, namespace, page):
    def replica():
        options = {"listen": "127.0.0.1:0", "lease": f"{namespace}/lock", "shards": shards}
        return Manager(connect(control_plane.kubeconfig), namespace=namespace, **options)

    async with replica() as first:
        await eventually(lambda: first.is_leader)
        async with replica() as second:
            await page.goto(f"{second.url}/debug/")
            problems, port = page.locator("#problems"), second.url.rpartition(":")[2]
            await expect(problems).to_contain_text("only shards" if shards else "does no work")
            pod = socket.gethostname()
            await expect(problems).to_contain_text(f"port-forward -n {namespace} {pod} :{port}")
            none = "No key of these shards" if shards else "Unknown: this replica does no work"
            await expect(page.locator("#attention")).to_contain_text(none)


async def test_webhooks_show_their_refusals(control_plane, cluster, namespace, page):
    manager = local_manager(control_plane, namespace, listen="127.0.0.1:0")
    manager.validator(ConfigMap, refuse)
    async with manager:
        with pytest.raises(Forbidden):
            await cluster.create(config_map(namespace, "unwanted"))
        await page.goto(f"{manager.url}/debug/")
        for words in (f"{namespace}/unwanted", "not here", re.compile(r"expires in \d+ days")):
            await expect(page.locator("#webhooks")).to_contain_text(words)
