"""The live page, in a real browser."""

import shutil

import pytest
from playwright.async_api import async_playwright, expect

from informers import Blocked, Key, Manager
from informers.api.core_v1 import ConfigMap
from tests.debugging.test_states import Numbers
from tests.support import config_map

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
