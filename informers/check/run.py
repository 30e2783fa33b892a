"""One run: an operator of its own, taken through the steps and then the deletion."""

import asyncio
import contextlib
import copy
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from informers.check.admin import NAMESPACES, Refused
from informers.check.errors import CannotCheck
from informers.check.journal import Address, Journal
from informers.check.leaks import Secrets
from informers.check.messages import Failure, Json, Launch
from informers.check.outside import Observe, Things, look, outside_items
from informers.check.reference import Reference
from informers.check.relay import Exchange, Fault, Line
from informers.check.samples import Sample
from informers.check.settling import Settling
from informers.check.states import Namer, State, item_of
from informers.check.supervision import Operator
from informers.check.symptoms import Symptom, Wrong, of_failure, symptom
from informers.check.world import World
from informers.objects.builtin_kinds import BUILTIN_KINDS

_TRIES_OF_A_DENIED_SAMPLE = 3
_TIME_TO_CLEAN_UP = 10


@dataclass
class Bench:
    """What all the runs of a check share."""

    world: World
    reference: Reference
    secrets: Secrets
    home: str
    """The samples' namespace."""
    is_isolated: bool
    """Whether each run has a namespace of its own in place of that."""
    observe: Observe | None
    original: Things


class Saboteur(Protocol):
    def choose(self, exchange: Exchange) -> Fault | None: ...

    def is_in_force(self) -> bool: ...


class Run:
    def __init__(self, bench: Bench, stack: contextlib.AsyncExitStack, patience: float) -> None:
        world = self.world = bench.world
        self.reference, self.secrets = bench.reference, bench.secrets
        self.namespace = f"check{secrets.token_hex(4)}" if bench.is_isolated else bench.home
        self.namer = Namer(self.namespace, bench.home)
        self.journal = Journal(
            self.namer, bench.reference, bench.secrets, world.declared.conditions
        )
        self.line: Line = stack.enter_context(
            world.relay.line(world.authorization, self._choose, self.journal.add, self._kill)
        )
        kubeconfig = world.kubeconfig(self.line, self.namespace)
        limit = self.namespace if bench.is_isolated else None
        launch = Launch("controllers", str(kubeconfig), str(kubeconfig.with_suffix(".log")), limit)
        self.operator = Operator(world.launcher, launch, self.line)
        self.deletion = len(world.steps)
        """The stage after the last step."""
        self.is_disturbed, self.is_observed = False, bench.observe is not None
        self.denied: dict[tuple[int, str], str] = {}
        """What the operator's webhooks have refused, by stage and sample."""
        self.states: dict[int, State] = {}
        self.first_write: dict[int, int] = {}
        """Where each stage begins in the journal."""
        self.story_ends: int | None = None
        """Where the writes begin that only serve to tell one kind of bug from another."""
        self._bench, self._patience = bench, patience
        self._saboteur: Saboteur | None = None
        self._samples: dict[Address, Sample] = {}
        self._outside_at_start: Things = {}

    async def prepare(self) -> None:
        if self._bench.is_isolated:
            await self.world.admin.add_namespace(self.namespace)
        if self._bench.observe:
            self._outside_at_start = await look(self._bench.observe)

    def sabotage(self, saboteur: Saboteur | None) -> None:
        self._saboteur = saboteur

    def is_fault_in_force(self) -> bool:
        return bool(self._saboteur and self._saboteur.is_in_force())

    async def advance(self, stage: int, *, in_turn: bool = True) -> None:
        """Begin a stage. What controllers only read comes first, and `in_turn` is seen first."""
        self.first_write[stage] = len(self.journal.writes)
        if stage == self.deletion:
            await self.delete(stage, self.samples(reconciled=True))
            return
        samples = self.world.steps[stage].samples
        await self.apply(stage, [each for each in samples if each.kind == NAMESPACES])
        await self.apply(stage, [each for each in samples if not each.is_reconciled])
        if in_turn and self.operator.is_up and len({each.is_reconciled for each in samples}) == 2:
            await self.operator.ask("catch-up")
        await self.apply(stage, [each for each in samples if each.is_reconciled])

    def samples(self, *, reconciled: bool) -> list[Sample]:
        """Those that have been applied, as they were last."""
        return [each for each in self._samples.values() if each.is_reconciled == reconciled]

    async def apply(self, stage: int, samples: Iterable[Sample]) -> None:
        for sample in samples:
            try:
                await self.put(sample)
            except Refused as refusal:
                self._note_denial(stage, sample, refusal)

    async def put(self, sample: Sample) -> Json:
        """A validator's cache may be behind, so a denial is put to it again."""
        body, address = copy.deepcopy(sample.body), self.address(sample)
        body["metadata"].update({"namespace": address.namespace} if address.namespace else {})
        for tries_left in reversed(range(_TRIES_OF_A_DENIED_SAMPLE)):
            try:
                stored = await self.world.admin.apply(sample.kind, body)
                break
            except Refused as refusal:
                await self.check_webhooks()
                if not (tries_left and "webhook" in str(refusal)):
                    raise
                await asyncio.sleep(0.15)
        if not (sample.kind == NAMESPACES and sample.name in self.world.standing):
            self._samples[address] = sample
        self.journal.know(sample.kind)
        return stored

    async def delete(self, stage: int, samples: Sequence[Sample]) -> None:
        for sample in reversed(samples):
            try:
                await self.world.admin.delete(self.address(sample).url)
            except Refused as refusal:
                await self.check_webhooks()
                self._note_denial(stage, sample, refusal)

    def address(self, sample: Sample) -> Address:
        is_moved = sample.namespace == self._bench.home
        namespace = self.namespace if is_moved else sample.namespace
        return Address(self.world.stored(sample.kind), namespace, sample.name)

    async def check_webhooks(self) -> None:
        about = {"namespace": self.namespace if self._bench.is_isolated else ""}
        if crashes := await self.world.ask_webhooks("crashes", about, list[Failure]):
            raise Wrong(of_failure(crashes[0]))

    async def settle(
        self, is_right: Callable[[State], bool] = lambda state: False, *, is_brief: bool = False
    ) -> State:
        patience = 0 if is_brief else self._patience
        return await Settling(self, patience, is_brief=is_brief).until(is_right)

    async def snapshot(self) -> State:
        """The samples, what reconcilers have created, and the world outside."""
        journal, admin = self.journal, self.world.admin
        made = (
            address._replace(kind=self.world.stored(address.kind))
            for address, exchange in journal.created.items()
            if not (exchange.is_background or journal.is_for_a_witness(exchange))
        )
        addresses = dict.fromkeys([*self._samples, *made])
        places = list(dict.fromkeys((each.kind, each.namespace) for each in addresses))
        lists = await asyncio.gather(*(admin.items(*place) for place in places))
        objects = {
            address: obj
            for place, found in zip(places, lists, strict=True)
            for obj in found
            if (address := Address(*place, obj["metadata"]["name"])) in addresses
        }
        await self._hurry_namespaces(objects)
        self.namer.see(list(objects.values()))
        earlier = {each.url: each.uid for each in self.states.get(max(self.states, default=0), ())}
        sources = {(each.group, each.kind) for each in self.world.declared.sources}
        state = [
            item_of(
                obj,
                address.url,
                self.namer,
                is_sample=address in self._samples,
                with_status=_is_custom(address) or self._writes_status_of(address, sources),
                earlier_uid=earlier.get(address.url, ""),
            )
            for address, obj in objects.items()
        ]
        for item in state if self.operator.pulse.timers else ():
            if "<time>" in item.name:  # a schedule makes these, so the clock decides how many
                self.reference.mark_restless(item.kind, item.name, ())
        if observe := self._bench.observe:
            now = await look(observe)
            state += outside_items(now, self._outside_at_start, self._bench.original, self.namer)
        return state

    async def side_effects(self, *, reads_are_hints: bool = False) -> list[Symptom]:
        """What is wrong whatever the state is."""
        found = [
            *self.journal.lacking_rights(reads_are_hints=reads_are_hints),
            *self.journal.leaks(),
        ]
        for name in self.secrets.found_in(self.operator.log):
            lines = self.operator.log.splitlines()
            line = next((f": {each}" for each in lines if name in self.secrets.found_in(each)), "")
            found.append(symptom("secret-leak", f"{name} is in the log{line}", "log"))
        for place in self.operator.blocks:
            found.append(symptom("blocked-loop", f"for half a second or more, at {place}", place))
        for text in await self.operator.mutations():
            found.append(symptom("changed-cache", text, text.split()[2]))
        return found

    async def clean_up(self) -> None:
        """The operator gets the chance to undo what it did outside. Then the rest is forced out."""
        operator = self.operator
        self._saboteur, self.is_disturbed = None, True
        if self.deletion not in self.states and self._samples and operator.has_started:
            with contextlib.suppress(Wrong, Refused, TimeoutError):
                async with asyncio.timeout(_TIME_TO_CLEAN_UP):
                    await self.delete(self.deletion, self.samples(reconciled=True))
                    await self.settle(self.is_deleted, is_brief=True)
        if self.world.declared.has_lifespans:
            await operator.stop()
        operator.take_down()
        made = (a for a, e in self.journal.created.items() if e.origin or not e.is_background)
        urls = [each.url for each in dict.fromkeys([*self._samples, *made])]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_TIME_TO_CLEAN_UP):
                while urls:
                    urls = [url for url in urls if await self._force_out(url)]

    def is_deleted(self, state: State) -> bool:
        urls = {self.address(each).url for each in self.samples(reconciled=True)}
        return not any(each.url in urls for each in state)

    async def _force_out(self, url: str) -> bool:
        """Whether to look at it again."""
        admin = self.world.admin
        if (obj := await admin.get(url)) is None:
            return False
        try:
            await admin.force_out(url)
        except Refused:  # one of the operator's webhooks guards it
            return False
        if obj["kind"] == "Namespace" and (obj := await admin.get(url)):
            await admin.end_namespace(obj)
        return not self._bench.is_isolated

    async def _hurry_namespaces(self, objects: dict[Address, Json]) -> None:
        """Kubernetes waits five seconds before it empties a namespace, so we do that for it."""
        for address, obj in objects.items():
            if address.kind == NAMESPACES and obj["metadata"].get("deletionTimestamp"):
                known = [*self._samples, *self.journal.created]
                inside = [each for each in known if each.namespace == address.name]
                for each in inside:
                    with contextlib.suppress(Refused):
                        await self.world.admin.delete(each.url)
                if not any([await self.world.admin.get(each.url) for each in inside]):
                    await self.world.admin.end_namespace(obj)

    def _writes_status_of(self, address: Address, sources: set[tuple[str, str]]) -> bool:
        """The status of a built-in kind is Kubernetes' own, unless a controller adds to it."""
        return (address.kind.group, address.kind.kind) in sources and any(
            each.request.subresource == "status" and each.request.resource == address.kind.plural
            for each in self.journal.writes
        )

    def _note_denial(self, stage: int, sample: Sample, refusal: Refused) -> None:
        if "denied the request" not in str(refusal):
            step = "the deletion" if stage == self.deletion else self.world.steps[stage].name
            why = f"status {refusal.status}" if sample.kind.kind == "Secret" else refusal
            raise CannotCheck(f"{step}: the server refuses {sample}: {why}") from None
        self.denied[stage, str(sample)] = str(refusal).partition("denied the request: ")[2]

    def _choose(self, exchange: Exchange) -> Fault | None:
        return self._saboteur.choose(exchange) if self._saboteur else None

    def _kill(self) -> None:
        self.operator.kill()


def _is_custom(address: Address) -> bool:
    return (address.kind.api, address.kind.kind) not in BUILTIN_KINDS


@contextlib.asynccontextmanager
async def running(bench: Bench, patience: float) -> AsyncIterator[Run]:
    async with contextlib.AsyncExitStack() as stack:
        run = Run(bench, stack, patience)
        stack.callback(run.operator.take_down)
        await run.prepare()
        yield run
        await run.clean_up()
