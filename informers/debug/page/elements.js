"use strict";
// Build elements, and bring the page up to date without disturbing whoever reads it.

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

// A link is known by its address, so that it stays the same element wherever it moves.
const identity = (node) => `${node.nodeName} ${node.getAttribute?.("href") ?? ""}`;

function patch(parent, wanted) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    spare.set(identity(node), [...(spare.get(identity(node)) ?? []), node]);
  }
  const nodes = wanted.map((node) => update(spare.get(identity(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  nodes.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

function update(old, wanted) {
  if (!old) return wanted;
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== wanted.data && !isBeingCopied(old)) old.data = wanted.data;
    return old;
  }
  if (old.style.cssText !== wanted.style.cssText) old.style.cssText = wanted.style.cssText;
  for (const name of new Set([...old.getAttributeNames(), ...wanted.getAttributeNames()])) {
    if (name === "style" || old.getAttribute(name) === wanted.getAttribute(name)) continue;
    if (wanted.hasAttribute(name)) old.setAttribute(name, wanted.getAttribute(name));
    else old.removeAttribute(name);
  }
  patch(old, [...wanted.childNodes]);
  return old;
}

// Selected text is left as it is, unless it is what tells how old the data are.
function isBeingCopied(text) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(text, true);
  return isSelected && !text.parentElement.closest("header, .doubt, .pill");
}

function show(id, ...children) {
  const focused = document.activeElement;
  const wanted = present(children).map((each) => (each instanceof Node ? each : new Text(each)));
  patch(byId(id), wanted);
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

const muted = (text) => el("span.muted", text);
const pill = (word, tone = toneOf(word)) => el(`span.pill.${tone}`, wordsFor(word));
const note = (tone, text) => el(`p.note.${tone}`, text);
const count = (number) => (number ? number.toLocaleString("en") : muted("0"));
const place = (frame) => `${frame.file}:${frame.line} in ${frame.function}`;
const link = (node, query) => Object.assign(node, { href: `#${new URLSearchParams(query)}` });
const lines = (values) => values.length > 0 && values.map((value) => el("div", value));
const facts = (pairs) =>
  el("dl", pairs.map(([name, value]) => value && [el("dt", name), el("dd", value)]));

function duration(seconds) {
  if (seconds < 0.9995) return `${(seconds * 1000).toFixed(0)} ms`;
  if (seconds < 100) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds > 172800) return `${(seconds / 86400).toFixed(0)} days`;
  return seconds < 6000 ? `${(seconds / 60).toFixed(0)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function table(title, headings, rows) {
  const head = el("tr", headings.map((heading) => el("th", heading)));
  // A narrow window has no room for columns, so each cell shows its own heading there.
  for (const row of present(rows)) {
    [...row.cells].forEach((cell, index) => (cell.dataset.heading = headings[index]));
  }
  return rows.length > 0 && [el("h2", title), el("table", head, rows)];
}

const cells = (...values) => el("tr", values.map((value) => el("td", value)));
const remark = (tone, text) => el("tr", Object.assign(el(`td.${tone}`, text), { colSpan: 5 }));
