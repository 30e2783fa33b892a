// The replica as a whole: whether to believe it, its controllers, caches, Lease and webhooks.

const STEPS = 60;
const RESULTS = ["error", "conflict", "blocked", "success"];
const CERTIFICATE_WARNING_SECONDS = 7 * 86400;

function staleness(state, age) {
  const behind = state.informers.filter((each) => ["reconnecting", "stale"].includes(each.state));
  if (!behind.length) return null;
  const oldest = Math.max(...behind.map((each) => each.last_contact_ago)) + age;
  const which = behind.length === 1 ? `the cache of ${behind[0].name}` : `${behind.length} caches`;
  return `Stale: ${which} last heard from the API server ${duration(oldest)} ago.`;
}

// Anyone who may write a Lease chooses its holder's name, so only a Pod's name goes in a command.
function forwardCommand({ ownership, port }, holder) {
  const [namespace, pod] = [ownership.lease.split("/")[0], holder.replace(/_[^_]*$/, "")];
  if (!/^[a-z0-9][-a-z0-9.]*$/.test(pod)) return null;
  return el("code", `kubectl port-forward -n ${namespace} ${pod} :${port}`);
}

const isStandby = ({ ownership: owners }) => owners && !owners.is_leader && !owners.shards.some((each) => each.held_here);

// What this replica cannot tell, since another does the work.
function coverage(state) {
  const owners = state.ownership;
  if (!owners || (owners.is_leader && !owners.shards.length)) return null;
  if (!owners.shards.length) {
    const who = owners.leader ? `${owners.leader} does it.` : "No replica holds the Lease.";
    return note("wait", [`This replica is on standby, and does no work. ${who}`, owners.leader && forwardCommand(state, owners.leader)]);
  }
  const heldBy = (name) => owners.shards.filter((each) => each.holder === name).map((each) => each.shard).join(", ");
  const here = owners.shards.filter((each) => each.held_here).map((each) => each.shard);
  if (here.length === owners.shards.length) return null;
  const others = [...new Set(owners.shards.filter((each) => !each.held_here).map((each) => each.holder))];
  return note("wait", [
    here.length ? `This page shows only shards ${here.join(", ")} of ${owners.shards.length}.` : "This replica holds no shard.",
    others.map((name) => el("span.line", `${name ?? "Nobody"} holds ${heldBy(name)}.`, name && forwardCommand(state, name))),
  ]);
}

function chart(label, steps, partsOf, format) {
  const total = (step) => partsOf(step).reduce((sum, [, value]) => sum + value, 0);
  const most = Math.max(0, ...steps.map(total));
  const piece = ([tone, value]) => {
    const node = el(`i.${tone}`);
    node.style.height = `${Math.max(4, (100 * value) / most).toFixed(0)}%`;
    return node;
  };
  const bars = steps.map((step) => el("span", partsOf(step).filter(([, value]) => value).map(piece)));
  const padding = Array.from({ length: STEPS - steps.length }, () => el("span"));
  return el("figure", el("div.bars", padding, bars), el("figcaption.muted", `${label}, up to ${format(most)}`));
}

function charts({ name, steps }) {
  return [
    el("b", name),
    el(
      "div.charts",
      chart("Reconciles in 10 s", steps, (step) => RESULTS.map((each) => [toneOf(each), step[each]]), String),
      chart("Mean duration", steps, (step) => [["busy", step.mean_seconds]], duration),
      chart("Queued", steps, (step) => [["plain", step.queued]], String),
    ),
  ];
}

function webhooks({ names, certificate_expires_seconds: left, refusals }) {
  const expiry = left > 0 ? `expires in ${duration(left)}` : `expired ${duration(-left)} ago`;
  const certificate = left === null ? "none yet" : left < CERTIFICATE_WARNING_SECONDS ? note("bad", expiry) : expiry;
  const row = (each) => {
    const title = [el("b", each.key), muted(` · ${each.webhook} · ${duration(each.refused_ago)} ago`)];
    return el("div.row", pill(each.operation.toLowerCase(), "wait"), el("div", title, el("p.muted", each.message)));
  };
  const pairs = [["Serves", names.join(", ")], ["Certificate", certificate], ["Refusals", !refusals.length && "none"]];
  return [el("h2", "Webhooks"), el("div.body", facts(pairs)), refusals.length && el("div.rows", refusals.map(row))];
}

function controllerRow(each) {
  const numbers = [each.queued, each.delayed, each.awaiting_own_writes, each.reconciles, each.errors];
  const name = [el("b", each.name), each.kind && muted(` ${each.kind}`)];
  return cells(name, [count(each.running), muted(` / ${each.workers}`)], ...numbers.map(count));
}

function informerRows(each) {
  const name = [el("b", each.name), each.cluster && muted(` on ${each.cluster}`)];
  const [tone, label] = each.state === "fresh" ? ["plain", "Recovered from"] : ["bad", "Last error"];
  const unlisted = each.set_aside_total - each.set_aside.length;
  const heard = `${duration(each.last_contact_ago)} ago`;
  return [
    cells(name, count(each.objects), count(each.events), heard, pill(each.state)),
    each.last_error && remark(tone, `${label}: ${each.last_error}`),
    each.set_aside.map(({ reason }) => remark("wait", `Set aside: ${reason}`)),
    unlisted && remark("wait", `${unlisted} more are set aside.`),
  ];
}

function stallRow({ controller, key, summary, duration_seconds, started_ago }) {
  const title = [el("b", key ?? "No reconcile"), muted(` · ${duration(started_ago)} ago`)];
  const parts = [pill(duration(duration_seconds), "wait"), el("div", title, el("p.muted", summary))];
  return key ? link(el("a.row", parts), { controller, key }) : el("div.row", parts);
}

function ownership({ lease, identity, leader, members, shards, problem }) {
  const who = (name) => (name ? [name, name === identity && muted(" (this replica)")] : muted("nobody"));
  const holders = [...new Set(shards.map(({ holder }) => holder))];
  const heldBy = (name) => shards.filter(({ holder }) => holder === name).map(({ shard }) => shard);
  const lines = holders.map((name) => el("div", who(name), `: ${heldBy(name).join(", ")}`));
  const pairs = [
    ["Leader", who(leader)],
    ["This replica", leader !== identity && identity],
    ["Members", shards.length && members.join(", ")],
    ["Shards", shards.length && lines],
  ];
  return [el("h2", "Lease", muted(lease)), el("div.body", problem && note("bad", problem), facts(pairs))];
}

function showOverview(state) {
  const { unhealthy, unready, stalls, ownership: owners } = state;
  show(
    "status",
    unhealthy.length ? pill("unhealthy", "bad") : pill("healthy", "good"),
    unready.length ? pill("not ready", "wait") : pill("ready", "good"),
    owners?.is_leader && pill("leader", "busy"),
    owners && !owners.is_leader && !owners.shards.length && pill("standby"),
  );
  show("ownership", owners && ownership(owners));
  const problems = [unhealthy.map((why) => note("bad", why)), unready.map((why) => note("wait", why))];
  show("problems", coverage(state), problems);
  show("controller", state.controllers.map(({ name }) => el("option", name)));
  const legend = [pill("success"), pill("blocked or conflict", "wait"), pill("error")];
  const trends = [el("h2", "Last ten minutes", legend), el("div.body", state.controllers.map(charts))];
  show("charts", state.controllers.length && trends);
  show("webhooks", state.webhooks && webhooks(state.webhooks));
  show("stalls", stalls.length && [el("h2", "Blocked event loop"), stalls.map(stallRow)]);
  const queueHeadings = ["Name", "Running", "Queued", "Delayed", "Awaiting cache", "Reconciles", "Errors"];
  show("controllers", table("Controllers", queueHeadings, state.controllers.map(controllerRow)));
  const cacheHeadings = ["Cache", "Objects", "Events", "Last heard", "State"];
  show("informers", table("Informers", cacheHeadings, state.informers.map(informerRows)));
}
