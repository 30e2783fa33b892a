"use strict";

const REFRESH_MS = 1000;
const TIMEOUT_MS = 5000;
const TONES = {
  good: ["success", "idle", "scheduled", "fresh"],
  bad: ["error", "terminal", "backing_off", "set_aside", "stale", "hot_loop"],
  wait: ["blocked", "conflict", "interrupted", "awaiting_own_writes", "reconnecting", "syncing"],
  busy: ["running", "queued"],
};

const byId = (id) => document.getElementById(id);
const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "plain";
const wordsFor = (word) => (word === "awaiting_own_writes" ? "awaiting cache" : word.replaceAll("_", " "));
const present = (children) => children.flat(Infinity).filter(Boolean);

// Every string becomes a text node. Nothing on this page is ever parsed as HTML.
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...present(children));
  return node;
}

// Changes only what differs, so that a selection, a click or a scroll survives a refresh.
function patch(parent, wanted) {
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (!old.cloneNode().isEqualNode(node.cloneNode())) old.replaceWith(node);
    else patch(old, [...node.childNodes]);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

const show = (id, ...children) => patch(byId(id), present(children));
const muted = (text) => el("span.muted", text);
const pill = (word, tone = toneOf(word)) => el(`span.pill.${tone}`, wordsFor(word));
const note = (tone, text) => el(`p.note.${tone}`, text);
const count = (number) => (number ? number.toLocaleString("en") : muted("0"));
const place = (frame) => `${frame.file}:${frame.line} in ${frame.function}`;
const link = (node, query) => Object.assign(node, { href: `#${new URLSearchParams(query)}` });
const facts = (pairs) =>
  el("dl", pairs.map(([name, value]) => value && [el("dt", name), el("dd", value)]));

function duration(seconds) {
  if (seconds < 0.9995) return `${(seconds * 1000).toFixed(0)} ms`;
  if (seconds < 100) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 6000 ? `${(seconds / 60).toFixed(0)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function chosen() {
  const query = new URLSearchParams(location.hash.slice(1));
  return query.get("key") ? { controller: query.get("controller"), key: query.get("key") } : null;
}

function keyRow({ controller, key, state, summary, hot_loop }) {
  const isChosen = chosen()?.controller === controller && chosen().key === key;
  const row = el(
    isChosen ? "a.row.chosen" : "a.row",
    pill(hot_loop ? "hot_loop" : state),
    el("div", el("b", key), muted(` · ${controller}`), el("p.muted", hot_loop ?? summary)),
  );
  return link(row, { controller, key });
}

function keyList(title, keys, total, ifNone) {
  const shown = total > keys.length ? `${keys.length} of ${total}` : total && `${total}`;
  const body = keys.length ? el("div.rows", keys.map(keyRow)) : el("p.body.muted", ifNone);
  return [el("h2", title, shown && muted(shown)), body];
}

function table(title, headings, rows) {
  const head = el("tr", headings.map((heading) => el("th", heading)));
  return rows.length > 0 && [el("h2", title), el("table", head, rows)];
}

const cells = (...values) => el("tr", values.map((value) => el("td", value)));
const remark = (tone, text) => el("tr", Object.assign(el(`td.${tone}`, text), { colSpan: 5 }));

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
  show("problems", unhealthy.map((why) => note("bad", why)), unready.map((why) => note("wait", why)));
  show("controller", state.controllers.map(({ name }) => el("option", name)));
  show("attention", keyList("Needs attention", state.attention, state.attention_total, "No key is failing, blocked, slow or looping."));
  show("recent", keyList("Latest reconciles", state.recent, 0, "None yet."));
  show("stalls", stalls.length && [el("h2", "Blocked event loop"), stalls.map(stallRow)]);
  const queueHeadings = ["Name", "Running", "Queued", "Delayed", "Awaiting cache", "Reconciles", "Errors"];
  show("controllers", table("Controllers", queueHeadings, state.controllers.map(controllerRow)));
  const cacheHeadings = ["Cache", "Objects", "Events", "Last heard", "State"];
  show("informers", table("Informers", cacheHeadings, state.informers.map(informerRows)));
}

function passItem(pass) {
  const timing = ` ${duration(pass.started_ago)} ago, for ${duration(pass.duration_seconds)}`;
  const lines = (values) => values.length > 0 && values.map((value) => el("div", value));
  return el(
    `li.${toneOf(pass.result)}`,
    el("b", pass.result),
    muted(timing + (pass.reconcile_id ? ` · ${pass.reconcile_id}` : "")),
    facts([
      ["because", lines(pass.triggers)],
      ["wrote", lines(pass.writes)],
      ["raised", pass.error && [pass.error, pass.raised_at && el("div.muted", place(pass.raised_at))]],
    ]),
  );
}

function explanation(found) {
  const close = link(el("a.close.muted", "Close"), {});
  if (found.error) return [el("h2", "Cannot explain that", close), el("p.body", found.error)];
  const passes = present([found.running, found.history]);
  const frames = found.awaiting.map((frame) => [el("div.muted", place(frame)), el("code", frame.code)]);
  return [
    el("h2", el("span", found.key, muted(` · ${found.controller}`)), pill(found.state), close),
    el(
      "div.body",
      note(toneOf(found.state), found.summary),
      found.hot_loop && note("bad", `Hot loop: ${found.hot_loop}`),
      found.next_triggers.length && el("p", muted("Next run because: "), found.next_triggers.join("; ")),
      frames.length && el("div.stack", frames),
      passes.length && el("p.muted", `Reconciles, newest first (${passes.length} of ${found.attempts})`),
      passes.length && el("ol.timeline", passes.map(passItem)),
    ),
  ];
}

async function get(path) {
  return (await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS) })).json();
}

async function refresh() {
  const [asked, query] = [location.hash, chosen()];
  try {
    const [state, found] = await Promise.all([
      get("state"),
      query && get(`explain?${new URLSearchParams(query)}`),
    ]);
    if (asked !== location.hash) return;
    showOverview(state);
    show("explanation", found && explanation(found));
    document.body.classList.remove("offline");
  } catch {
    document.body.classList.add("offline");
    show("status", pill("no answer", "bad"));
    show("problems", note("bad", "The manager has stopped, or its event loop is blocked. This is the last that it said."));
  }
}

async function refreshForEver() {
  if (!document.hidden) await refresh();
  setTimeout(refreshForEver, REFRESH_MS);
}

byId("ask").addEventListener("submit", (event) => {
  event.preventDefault();
  const query = { controller: byId("controller").value, key: byId("key").value.trim() };
  location.hash = new URLSearchParams(query);
});
addEventListener("hashchange", async () => {
  await refresh();
  byId("explanation").scrollIntoView({ block: "nearest" });
});
refreshForEver();
