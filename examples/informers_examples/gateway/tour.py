"""`informers-examples demo gateway`: real nginx and real apps, in a network namespace."""

import os
import shlex
import signal
import sys
from collections import Counter
from contextlib import AsyncExitStack

import click

from informers import Key, find_condition
from informers.api.core_v1 import Event

from ..tours import Stage
from .api import HTTPRoute
from .certificates import self_signed
from .control.identity import tls_secret
from .names import AGENT_PROBE_PORT, BALANCER_ANNOTATION
from .sandbox import manifests
from .sandbox.network import is_isolated
from .sandbox.programs import Program
from .sandbox.site import Site, open_site, run_isolated

EDGE, TLS = Key("shop", "edge"), Key("shop", "tls")
BLUE, GREEN = Key("shop", "blue"), Key("shop", "green")
HOST = "shop.test"
RELOADS = "gateway_agent_reloads_total"
_MAIN = "from informers_examples.main import main; main(prog_name='informers-examples')"


async def tour(keep: bool) -> None:
    """Starts itself again inside the namespace. Raises an error that says what is missing."""
    if not is_isolated():
        arguments = ["demo", "gateway", *(["--keep"] if keep else [])]
        if status := await run_isolated([sys.executable, "-c", _MAIN, *arguments]):
            raise click.exceptions.Exit(status)
        return
    stage = Stage(
        "A Gateway API controller that drives nginx",
        "Kubernetes, the controller, nginx and the apps all run in a private network namespace.",
    )
    stage.say("Starting etcd and kube-apiserver...", "dim")
    async with open_site(controller_manager=False) as site:
        shop = _Shop(stage, site)
        await shop.open()
        await shop.change_without_reload()
        await shop.add_a_rewrite()
        await shop.stop_an_app()
        await shop.slow_an_endpoint()
        await shop.add_a_bad_route()
        await shop.lose_the_control_plane()
        stage.finish()
        if keep:
            await shop.control_plane.start()
            await stage.keep(*shop.commands_to_try())


class _Shop:
    """Two apps, blue and green, that share one route three to one."""

    control_plane: Program
    agent: Program

    def __init__(self, stage: Stage, site: Site) -> None:
        self._stage, self._site = stage, site
        self._certificates = self_signed([HOST]), self_signed([HOST])
        self._apps: dict[str, tuple[str, AsyncExitStack]] = {}

    async def open(self) -> None:
        stage, site = self._stage, self._site
        stage.step("Route by weight", "The CRDs are generated from the controller's own classes.")
        stage.command("informers-examples gateway run --install-crds")
        self.control_plane = await site.install()
        await site.apply(
            manifests.namespace("shop"),
            tls_secret(TLS, self._certificates[0]),
            manifests.gateway(EDGE, secret=TLS.name),
            manifests.service(BLUE),
            manifests.service(GREEN),
        )
        await self._place(BLUE, "blue")
        await self._place(GREEN, "green")
        await site.apply(manifests.route("shop", EDGE, {"blue": 3, "green": 1}))
        stage.command(f"informers-examples gateway agent --gateway {EDGE} ...")
        self.agent = await site.start_agent(EDGE)
        await site.until_programmed(EDGE)
        stage.say(f"The Gateway is Programmed at {self.agent.address}.")
        await self._until_served_by("blue", "green")
        answers = await self.agent.client().tally(200)
        stage.check(140 <= answers["blue"] <= 160, f"weights of 3 and 1 give {_listed(answers)}")

    async def change_without_reload(self) -> None:
        stage, (old, new) = self._stage, self._certificates
        stage.step("Replace endpoints and the certificate under load", "They go straight to Lua.")
        client = self.agent.client(443, old.chain + new.chain)
        reloads = await self.agent.metric(RELOADS)

        async def rotated() -> bool:
            return await client.certificate(HOST) == new.chain

        async with client.steady_load(host=HOST) as answers:
            for number in range(2, 21):
                await self._place(BLUE, f"blue-{number}")
            await self._place(BLUE, "blue")
            await self._site.apply(tls_secret(TLS, new))
            await stage.until(rotated, "nginx shows the new certificate")
            await self._until_served_by("blue", "green")
        stage.check(_all_succeeded(answers), f"all {answers.total()} requests meanwhile succeeded")
        stage.check(await self.agent.metric(RELOADS) == reloads, "21 changes took no reload")

    async def add_a_rewrite(self) -> None:
        stage, client = self._stage, self.agent.client()
        stage.step("Add a route that rewrites /v1 to /api", "Routes go straight to Lua too.")
        reloads = await self.agent.metric(RELOADS)
        route = manifests.route("api", EDGE, {"blue": 1}, "/v1")
        path = {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/api"}
        route["spec"]["rules"][0]["filters"] = [
            {"type": "URLRewrite", "urlRewrite": {"path": path}}
        ]
        await self._site.apply(route)

        async def rewritten() -> bool:
            return (await client.fetch("/v1/cart")).echo.get("path") == "/api/cart"

        await stage.until(rewritten, "a request for /v1/cart reaches blue as /api/cart")
        stage.check(await self.agent.metric(RELOADS) == reloads, "it took no reload")

    async def stop_an_app(self) -> None:
        stage = self._stage
        stage.step("Stop green", "Its weight moves to blue, instead of getting 503.")

        async def events() -> list[Event]:
            fields = {"reason": "WeightMoved"}
            return await self._site.cluster.list(Event, namespace="shop", fields=fields)

        await self._place(GREEN)
        await self._until_served_by("blue")
        await self._apps.pop("green")[1].aclose()
        answers = await self.agent.client().tally(200)
        stage.check(answers == {"blue": 200}, f"no 503: {_listed(answers)}")
        await stage.until(events, "an Event on the route says so")
        stage.say(f"  {(await events())[-1].message}", "dim")
        stage.say("Start it again:")
        await self._place(GREEN, "green")
        await self._until_served_by("blue", "green")

    async def slow_an_endpoint(self) -> None:
        stage, site = self._stage, self._site
        stage.step("Give blue a slow endpoint", "Round robin sends it half; EWMA learns better.")
        self._apps["slow"] = await site.start_app("slow", delay=0.1)
        await self._place(BLUE, "blue", "slow")
        await self._until_served_by("blue", "green", "slow")
        in_turn = await self.agent.client().tally(200)
        updates = await self._updates()

        async def updated() -> bool:
            return await self._updates() != updates

        stage.command(f"kubectl annotate service blue {BALANCER_ANNOTATION}=ewma")
        await site.apply(manifests.annotated(manifests.service(BLUE), BALANCER_ANNOTATION, "ewma"))
        await stage.until(updated, "the balancer changed without a reload")
        learnt = await self.agent.client().tally(200, at_once=4)
        claim = f"of 200 requests, the slow one got {in_turn['slow']} and now gets {learnt['slow']}"
        stage.check(learnt["slow"] < in_turn["slow"] / 2, claim)
        await self._place(BLUE, "blue")
        await self._until_served_by("blue", "green")

    async def add_a_bad_route(self) -> None:
        stage, path = self._stage, '/"; return 200; #'
        stage.step("Add a route that looks like nginx configuration", f"Its path is {path}")
        await self._site.apply(manifests.route("bad", EDGE, {"blue": 1}, path))

        async def refused() -> bool:
            parents = (await self._site.cluster.get(HTTPRoute, Key("shop", "bad"))).status.parents
            conditions = (find_condition(parent.conditions, "Accepted") for parent in parents)
            return any(each and each.reason == "UnsupportedValue" for each in conditions)

        await stage.until(refused, "it gets Accepted=False, UnsupportedValue")
        await self._until_served_by("blue", "green")

    async def lose_the_control_plane(self) -> None:
        stage = self._stage
        stage.step("Kill the control plane, then restart the agent", "It has its state on disk.")
        async with self.agent.client().steady_load() as answers:
            await self.control_plane.stop(signal.SIGKILL)
            answers += await self.agent.client().tally(100)
        stage.check(_all_succeeded(answers), f"all {answers.total()} requests meanwhile succeeded")
        await self.agent.stop()
        stage.check((await self.agent.client().fetch()).status == 0, "nginx stopped with its agent")
        await self.agent.start()
        await self._until_served_by("blue", "green")

    def commands_to_try(self) -> list[str]:
        plane, address = self._site.plane, self.agent.address
        enter = f"nsenter --target {os.getpid()} --user --net --preserve-credentials"
        kubectl = shlex.join([str(plane.kubectl), "--kubeconfig", str(plane.kubeconfig)])
        return [
            f"{enter} curl --noproxy '*' http://{address}/",
            f"{enter} curl --noproxy '*' http://{address}:{AGENT_PROBE_PORT}/metrics",
            f"{enter} {kubectl} -n shop describe gateways,httproutes",
        ]

    async def _place(self, service: Key, *apps: str) -> None:
        for name in set(apps) - self._apps.keys():
            self._apps[name] = await self._site.start_app(name)
        await self._site.apply(manifests.endpoints(service, [self._apps[n][0] for n in apps]))

    async def _until_served_by(self, *apps: str) -> None:
        async def served() -> bool:
            return set(await self.agent.client().tally(20)) == set(apps)

        await self._stage.until(served, f"requests are answered by {' and '.join(apps)}")

    async def _updates(self) -> float | None:
        return await self.agent.metric("gateway_agent_dynamic_updates_total")


def _all_succeeded(answers: Counter[str | int]) -> bool:
    return bool(answers) and all(isinstance(outcome, str) for outcome in answers)


def _listed(answers: Counter[str | int]) -> str:
    return " and ".join(f"{count} to {outcome}" for outcome, count in answers.most_common())
