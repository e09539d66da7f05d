// The page's state, its address and its requests. `views.js` turns the state into elements.

import { h, patch } from "./dom.js";
import * as views from "./views.js";

const VIEWS = ["activity", "servers", "search", "approvals"];
const THEMES = ["auto", "light", "dark"];
const POLL_MS = 1000;
const MAX_RECORDS = 2000;
const LATE_SECONDS = 15; // A record is stored a moment after its time.
const SETTLE_MS = 600; // A card that has just moved under the pointer takes no click.

const $ = (id) => document.getElementById(id);
const records = new Map();
const page = {
  link: "loading", windows: [], records: [], tools: {}, trial: null, busy: new Set(),
  settled: true, view: "activity", params: new URLSearchParams(),
  act, go, address, loadTools, trySearch,
};
let since = Date.now() / 1000 - 86400;
let asked = 0, applied = 0, waitingIds = "", settling, fading;

async function post(path, body) {
  const headers = { authorization: `Bearer ${localStorage.secret}` };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

function toast(text) {
  Object.assign($("toast"), { textContent: text, hidden: false });
  clearTimeout(fading);
  fading = setTimeout(() => ($("toast").hidden = true), 3000 + 50 * text.length);
}

async function act(key, op, body, done) {
  if (page.busy.has(key)) return;
  page.busy.add(key);
  render();
  try {
    const reply = await post(`/api/${op}`, body);
    toast(reply.reason || done);
  } catch (error) {
    toast(error.message);
  }
  await refresh();
  page.busy.delete(key);
  render();
}

async function loadTools(window, server) {
  const reply = await post("/api/tools", { window, server }).catch((error) => toast(error.message));
  page.tools[`${window}/${server}`] = reply?.tools;
  render();
}

async function trySearch(window, query) {
  const trial = (page.trial = { window, query });
  await post("/api/search", { window, query }).then(
    (reply) => (trial.reply = reply),
    (error) => (trial.error = error.message),
  );
  render();
}

function address(view, changes = {}) {
  const params = new URLSearchParams(view === page.view ? page.params : {});
  for (const [name, value] of Object.entries({ window: page.params.get("window"), ...changes })) {
    if (value) params.set(name, value);
    else params.delete(name);
  }
  return `#/${view}${params.size ? `?${params}` : ""}`;
}

function go(changes) {
  location.hash = address(page.view, changes);
}

async function route() {
  const code = location.hash.match(/^#code=(.+)/)?.[1];
  if (code) {
    history.replaceState(null, "", "#/activity");
    await post("/session", { code }).then((reply) => (localStorage.secret = reply.secret), () => {});
    await refresh();
  }
  const [, view, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  const before = page.view;
  page.view = VIEWS.includes(view) ? view : "activity";
  page.params = new URLSearchParams(query);
  render();
  if ($("query")) $("query").value = page.params.get("q") ?? "";
  if (before !== page.view) $("query")?.focus();
}

async function refresh() {
  const number = ++asked, now = Date.now() / 1000;
  try {
    if (!localStorage.secret) throw { status: 401 };
    const state = await post("/api/state", { since });
    if (number < applied) return;
    applied = number;
    for (const record of state.records) records.set(record.id, record);
    page.records = [...records.values()].sort((a, b) => a.time - b.time);
    for (const old of page.records.splice(0, records.size - MAX_RECORDS)) records.delete(old.id);
    if (state.windows.length) since = now - LATE_SECONDS;
    Object.assign(page, { link: "live", windows: state.windows });
  } catch (error) {
    page.link = error.status === 401 ? "locked" : "offline";
    page.problem = error.status ? error.message : "";
  }
}

function render() {
  const waiting = views.waiting(page);
  const ids = [...waiting.questions, ...waiting.held].map((one) => one.id).join();
  if (ids !== waitingIds) {
    [waitingIds, page.settled] = [ids, false];
    clearTimeout(settling);
    settling = setTimeout(() => ((page.settled = true), render()), SETTLE_MS);
  }
  const count = waiting.questions.length + waiting.held.length;
  document.title = `${count ? `(${count}) ` : ""}toolsift: ${page.view}`;
  Object.assign($("count"), { textContent: count, hidden: !count });
  if ($("live").className !== page.link) {
    Object.assign($("live"), { className: page.link, textContent: page.link });
  }
  for (const view of VIEWS) {
    $(`to-${view}`).href = address(view);
    $(`to-${view}`).ariaCurrent = view === page.view ? "page" : null;
  }
  patch(document.querySelector("main"), h("main", {}, views.main(page)));
}

function showTheme(theme) {
  document.documentElement.dataset.theme = localStorage.theme = theme;
  $("theme").textContent = `Theme: ${theme}`;
}

$("theme").onclick = () => showTheme(THEMES[(THEMES.indexOf(localStorage.theme) + 1) % 3]);
addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.activeElement.blur();
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const view = event.key === "/" ? "search" : VIEWS[event.key - 1];
  if (!view) return;
  event.preventDefault();
  location.hash = address(view);
  $("query")?.focus();
});

showTheme(localStorage.theme ?? "auto");
await route();
for (;;) {
  await refresh();
  render();
  await new Promise((wake) => setTimeout(wake, POLL_MS));
}
