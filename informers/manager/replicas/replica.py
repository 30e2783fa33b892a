"""This process as one of several replicas: its election, its duties, and what it shows of them."""

import contextlib
from collections.abc import Callable

from informers.api.coordination_v1 import Lease
from informers.cache.feed import Feed
from informers.cache.spec import WatchSpec
from informers.cluster import urgent, watches_of
from informers.manager.debug.shapes import Ownership, ShardState
from informers.manager.plan import Plan
from informers.manager.replicas.duties import Duties
from informers.manager.replicas.election import Election
from informers.manager.replicas.lease_board import GROUP_LABEL
from informers.manager.replicas.leases import Terms
from workqueue.exposition import Report, expose


class Replica:
    def __init__(
        self,
        plan: Plan,
        terms: Terms,
        duties: Duties,
        on_failure: Callable[[str, BaseException], object],
    ) -> None:
        self._plan, self.duties = plan, duties
        client = urgent(plan.cluster, terms.request_timeout)
        self.election = Election(client, terms, duties, on_failure)

    async def start(self, stack: contextlib.AsyncExitStack) -> None:
        terms = self.election.terms
        spec = WatchSpec(Lease, terms.namespace, f"{GROUP_LABEL}={terms.name}")
        leases = Feed(watches_of(self._plan.cluster), spec, None, 0)
        leases.subscribe(self.election.board)
        leases.start()
        stack.push_async_callback(leases.stop)
        stack.callback(expose(self._plan.registry, self._report))
        await self.election.start()

    def describe(self) -> Ownership:
        election, duties = self.election, self.duties
        terms, holders, held = election.terms, election.shard_holders(), self._held()
        return Ownership(
            lease=f"{terms.namespace}/{terms.name}",
            identity=election.leases.identity,
            leader=election.board.holder(terms.name),
            is_leader=duties.leading,
            members=election.members(),
            shards=[ShardState(n, holders.get(n), n in held) for n in range(terms.shards)],
            sharded_informers=[str(each.feed.spec) for each in duties.shares if not each.whole],
            problem=election.disagreement,
        )

    def _report(self, report: Report) -> None:
        election, leading, held = self.election, self.duties.leading, self._held()
        labels = {"name": election.terms.name}
        slow, disagree = election.leases.slow_renewals, election.disagreement is not None
        report.gauge("leader_election_master_status", "1 on the leader", labels, leading)
        report.counter("leader_election_slowpath_total", "Renewals that took a read", labels, slow)
        report.counter("leader_election_leases_lost_total", "Leases lost", labels, election.lost)
        report.gauge("shard_count_conflict", "1 while replicas disagree on it", labels, disagree)
        if election.terms.shards:
            report.gauge("shard_members", "Live replicas", labels, len(election.members()))
        for shard in range(election.terms.shards):
            by_shard = {**labels, "shard": str(shard)}
            report.gauge("shard_held", "1 while this replica holds it", by_shard, shard in held)

    def _held(self) -> set[int | None]:
        tenures = list(self.election.tenures.values())  # a scrape may come from another thread
        return {each.shard for each in tenures if each.begun and each.valid()}
