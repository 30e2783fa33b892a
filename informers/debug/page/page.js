// Ask the manager, again and again, and say how far to trust what it last said.

const REFRESH_MS = 1000;
const HIDDEN_REFRESH_MS = 5000;
const TIMEOUT_MS = 5000;
const OLD_AFTER_MS = 3000;

const paging = { cause: "", offset: "0" };
const filters = () => ({ ...Object.fromEntries(new FormData(byId("filters"))), ...paging });
let last = null; // The newest answers, and when they came.
let isUnreachable = false;
let [asked, answered, searched] = [0, 0, 0];

async function get(path, query) {
  const address = query ? `${path}?${new URLSearchParams(query)}` : path;
  const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok && path !== "explain") throw new Error(response.statusText);
  return response.json();
}

// It runs on its own timer, so that the age goes on while a request hangs.
function showTrust() {
  const age = last ? Date.now() - last.time : 0;
  const isOld = isUnreachable || age > OLD_AFTER_MS + (document.hidden ? 2 * HIDDEN_REFRESH_MS : 0);
  const since = last ? `What you see is ${duration(age / 1000)} old.` : "";
  const reasons = "The port-forward may have ended, or the manager has stopped or is blocked.";
  const lost = isUnreachable ? `Cannot reach ${location.host}. ${since} ${reasons}` : since;
  const doubt = isOld ? lost : last && staleness(last.state, age / 1000);
  document.body.classList.toggle("offline", isOld);
  show("doubt", doubt && note("bad", doubt));
  if (isUnreachable) show("status", pill("no answer", "bad"));
  show("explanation", last?.found && explanation(last.found, doubt));
  const word = isUnreachable ? "unreachable" : doubt ? "stale" : last && isStandby(last.state) && "standby";
  const signs = present([last?.state.attention_total, word]).join(", ");
  document.title = signs ? `(${signs}) informers` : "informers";
}

async function refresh() {
  const [turn, key, wanted] = [++asked, chosen(), filters()];
  const questions = [get("state"), get("attention", wanted), key && get("explain", key)];
  const answers = await Promise.all(questions).catch(() => null);
  if (turn < answered) return;
  [answered, isUnreachable] = [turn, !answers];
  if (answers) {
    const [state, listing, found] = answers;
    last = { state, found, time: Date.now() };
    showOverview(state);
    showAttention(state, listing, wanted);
    // This list is in the order of events, so it stands still for whoever is in it.
    const isInUse = [document.activeElement, getSelection().isCollapsed ? null : getSelection().anchorNode];
    if (!isInUse.some((node) => byId("recent").contains(node))) {
      show("recent", keyList("Latest reconciles", state.recent, "None yet."));
    }
  }
  showTrust();
}

async function refreshForEver() {
  try {
    await Promise.all([refresh(), !document.hidden && search()]);
  } finally {
    setTimeout(refreshForEver, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
  }
}

async function search() {
  const [turn, text] = [++searched, byId("key").value.trim()];
  const found = text && (await get("find", { text }).catch(() => null));
  if (turn === searched) show("matches", found && keyList("Matches", found, "No key has that in its name."));
}

byId("key").addEventListener("input", search);
byId("ask").addEventListener("submit", (event) => {
  event.preventDefault();
  const query = { controller: byId("controller").value, key: byId("key").value.trim() };
  location.hash = new URLSearchParams(query);
});
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("filters").addEventListener("input", () => {
  Object.assign(paging, { cause: "", offset: "0" });
  refresh();
});
byId("trouble").addEventListener("click", (event) => {
  const address = event.target.closest("a")?.getAttribute("href");
  if (!address?.startsWith("?")) return;
  event.preventDefault();
  Object.assign(paging, { cause: "", offset: "0" });
  for (const [name, value] of new URLSearchParams(address)) {
    if (name in paging) paging[name] = value;
    else byId("filters").elements[name].value = value;
  }
  refresh();
});
addEventListener("hashchange", async () => {
  byId("key").value = "";
  await Promise.all([refresh(), search()]);
  document.documentElement.style.scrollPaddingTop = `${byId("top").offsetHeight + 8}px`;
  byId("explanation").scrollIntoView({ block: "nearest" });
});
document.addEventListener("visibilitychange", refresh);
setInterval(showTrust, REFRESH_MS);
refreshForEver();
