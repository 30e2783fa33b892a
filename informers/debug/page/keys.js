// Lists of keys, and the panel of one.

const PAGE = 50;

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

function keyList(title, keys, ifNone) {
  return [el("h2", title), keys.length ? el("div.rows", keys.map(keyRow)) : el("p.body.muted", ifNone)];
}

// An empty list is good news only from a replica that works, with fresh caches and no filter.
function whyNone(state, isFiltered) {
  if (isFiltered) return "Nothing that needs attention passes these filters.";
  if (isStandby(state)) return "Unknown: this replica does no work.";
  if (staleness(state, 0) || state.unready.length) return "Unknown: the caches are not up to date.";
  return `No key${coverage(state) ? " of these shards" : ""} is failing, blocked, slow or looping.`;
}

// These links carry their choice in the address, where the page's click handler reads it.
const choice = (node, values) => Object.assign(node, { href: `?${new URLSearchParams(values)}` });

function causeRow({ state, controller, cause, count: number }) {
  const row = el("a.row", pill(state), el("div", el("b", count(number)), ` ${cause}`, muted(` · ${controller}`)));
  return choice(row, { state, controller, cause });
}

function showAttention(state, listing, filters) {
  const { total, offset, keys } = listing;
  const isFiltered = Object.entries(filters).some(([name, value]) => value && name !== "offset");
  const amount = `${listing.is_incomplete ? "at least " : ""}${total}`;
  const ofAll = isFiltered ? ` of ${state.attention_total}` : "";
  const reset = choice(el("a.close.muted", "Show all"), { controller: "", namespace: "", state: "", text: "" });
  show("heading", "Needs attention", muted(total || isFiltered ? amount + ofAll : ""), isFiltered && reset);
  show("causes", listing.groups.map(causeRow));
  show("attention", keys.length ? el("div.rows", keys.map(keyRow)) : el("p.body.muted", whyNone(state, isFiltered)));
  const turn = (label, to) => to >= 0 && to < total && choice(el("a", label), { cause: filters.cause, offset: to });
  const position = muted(`${offset + 1} to ${offset + keys.length} of ${total}`);
  show("pages", total > PAGE && [turn("Previous", offset - PAGE), position, turn("Next", offset + PAGE)]);
  showOptions("controller", "All controllers", state.controllers.map(({ name }) => name));
  showOptions("namespace", "All namespaces", listing.namespaces);
}

function showOptions(name, all, values) {
  const select = byId(`only-${name}`);
  const { value } = select;
  const option = (text, its = text) => Object.assign(el("option", text), { value: its });
  show(select.id, option(all, ""), [...new Set(present([values, value]))].sort().map((each) => option(each)));
  select.value = value;
}

function passItem(pass) {
  const times = pass.repeats > 1 ? ` ${pass.repeats} times with no write, the last` : "";
  const timing = `${times} ${duration(pass.started_ago)} ago, for ${duration(pass.duration_seconds)}`;
  const raised = ({ error, raised_at }) => el("div", error, raised_at && el("div.muted", place(raised_at)));
  return el(
    `li.${toneOf(pass.result)}`,
    el("b", pass.result),
    muted(timing + (pass.reconcile_id ? ` · ${pass.reconcile_id}` : "")),
    facts([
      ["because", lines(pass.triggers)],
      ["wrote", lines(pass.writes)],
      ["changed", lines(pass.changed)],
      ["raised", pass.error && (pass.chain.length ? pass.chain : [pass]).map(raised)],
    ]),
  );
}

function explanation(found, doubt) {
  const close = link(el("a.close.muted", "Close"), {});
  if (found.error) return [el("h2", "Cannot explain that", close), el("p.body", found.error)];
  const passes = present([found.running, found.history]);
  const frames = found.awaiting.map((frame) => [el("div.muted", place(frame)), el("code", frame.code)]);
  const daemon = ({ controller, key, summary }) => el("div", link(el("a.text", controller), { controller, key }), `: ${summary}`);
  const shown = passes.reduce((sum, pass) => sum + pass.repeats, 0);
  return [
    el("h2", el("span", found.key, muted(` · ${found.controller}`)), pill(found.state), close),
    el(
      "div.body",
      el("div.doubt", doubt && note("bad", doubt)),
      note(toneOf(found.state), found.summary),
      found.hot_loop && note("bad", `Hot loop: ${found.hot_loop}`),
      found.next_triggers.length && el("p", muted("Next run because: "), found.next_triggers.join("; ")),
      facts([["Children", lines(found.children)], ["Daemon", found.daemons.length && found.daemons.map(daemon)]]),
      frames.length && el("div.stack", frames),
      passes.length && el("p.muted", `Reconciles, newest first (${shown} of ${found.attempts})`),
      passes.length && el("ol.timeline", passes.map(passItem)),
    ),
  ];
}
