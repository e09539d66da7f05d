// Each view, as a function from the page's state to elements.

import { h } from "./dom.js";

const ROWS = 200;
const STATES = {
  ready: ["running", "good"], cached: ["starts on use", "plain"], starting: ["starting", "warn"],
  failed: ["failed", "bad"], needs_sign_in: ["needs sign-in", "warn"],
  offline: ["catalog only", "plain"], disabled: ["off", "plain"],
};
const TONES = { ok: "good", destructive: "bad", write: "warn", deny: "bad", confirm: "warn", held: "warn" };
const ANSWERS = {
  once: ["Allow once", "Allowed once. If the assistant has stopped, have it try again."],
  always: ["Always allow this tool", "Always allowed, with any arguments."],
  deny: ["Deny", "Denied."],
};

const whole = new Intl.NumberFormat("en").format;
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const timeFormat = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
const clock = (seconds) => timeFormat.format(seconds * 1000);
const sum = (items, of) => items.reduce((total, item) => total + (of(item) ?? 0), 0);
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const asText = (value, indent) => (typeof value === "string" ? value : JSON.stringify(value, null, indent));
const code = (text) => h("code", {}, text);
const pill = (text, tone = TONES[text] ?? "plain") => h(`span.pill.${tone}`, {}, text.replaceAll("_", " "));
const empty = (title, ...text) => h("div.card.empty", { id: "empty" }, h("h2", {}, title), h("p", {}, text));
const nameOf = (window) => `${window.host || "a host"} · ${window.folder.split("/").pop() || "/"}`;
const chosen = (page) => page.windows.find((w) => w.id === page.params.get("window"));
const hasFailed = (record) => (record.outcome ?? "ok") !== "ok";
const savedBy = (record) => (record.tokens_whole ?? 0) - (record.tokens_shown ?? 0);

export function main(page) {
  if (page.link === "loading") return [];
  if (page.link === "locked") {
    return empty("This page needs a fresh link", "A link works once. Press Enter where ",
      code("toolsift ui"), " runs, and open the link that it prints.");
  }
  const view = { activity, servers, search, approvals }[page.view];
  const { questions } = waiting(page);
  return [
    page.link === "offline" && h("p.notice.bad", { id: "offline" },
      page.problem || ["This is no longer live. Run ", code("toolsift ui"), " again."]),
    questions.length > 0 && view !== approvals && h("a.notice.warn", { id: "asks", href: page.address("approvals") },
      code(questions[0].tool), questions.length > 1 ? ` and ${questions.length - 1} more wait` : " waits", " for your answer →"),
    h("div.view", { id: page.view }, page.windows.length ? view(page) : noWindow(page)),
  ];
}

function noWindow(page) {
  return empty("No window is open", "An editor appears here once it starts toolsift. ",
    code("toolsift init"), " sets that up, and ", code("toolsift add"), " adds a server.",
    button(page, "Show my config's servers", "open", {}, "Opened.", { kind: "button.primary" }));
}

function button(page, label, op, body, done, { kind = "button", key = label, wait = false, ...more } = {}) {
  const onclick = () => wait || page.act(key, op, body, done);
  return h(kind, { type: "button", onclick, "aria-disabled": String(wait || page.busy.has(key)), ...more }, label);
}

function heading(page, title, current, ...more) {
  const option = (value, text) => h("option", { id: `window-${value}`, value, selected: value === (current?.id ?? "") }, text);
  const onchange = (event) => page.go({ window: event.target.value });
  return h("div.heading", {}, h("h1", {}, title), more,
    h("select", { id: `window-of-${current?.id}`, "aria-label": "Window", onchange },
      page.view === "activity" && option("", "All windows"),
      page.windows.map((window) => option(window.id, `${nameOf(window)} (${window.id})`))));
}

function activity(page) {
  const window = chosen(page), only = page.params.get("only");
  const all = page.records.filter((record) => !window || record.window === window.id);
  const kinds = {
    searches: (record) => record.event === "search",
    calls: (record) => record.event === "call",
    failed: hasFailed,
  };
  const filter = (value, text) => h("a", { href: page.address("activity", { only: value }), "aria-current": String(value === only) }, text);
  const figure = (label, value, tone = "plain") => h(`div.figure.${tone}`, {}, h("b", {}, value), h("span", {}, label));
  const rows = all.filter(Object.hasOwn(kinds, only) ? kinds[only] : Boolean).slice(-ROWS).reverse();
  if (!all.length) {
    return [heading(page, "Activity", window), empty("Nothing in the last day",
      "Ask your assistant for something that needs a tool. Each search, call and refusal shows here as it happens.")];
  }
  return [
    heading(page, "Activity", window),
    h("section.card.summary", { id: "summary" },
      h("div.figures", {},
        figure("searches", whole(all.filter(kinds.searches).length)),
        figure("calls", whole(all.filter(kinds.calls).length)),
        figure("refused or failed", whole(all.filter(hasFailed).length)),
        figure("tokens shown", brief(sum(all, (record) => record.tokens_shown)), "shown"),
        figure("tokens saved", brief(sum(all, savedBy)), "saved")),
      chart(all),
      h("p.note", {}, "Estimates, for searches and shortened results: against listing every tool at each search, and taking each result whole.")),
    h("nav.filters", { id: "filters", "aria-label": "Filter" },
      filter(null, "All"), filter("searches", "Searches"), filter("calls", "Calls"), filter("failed", "Refused or failed")),
    rows.length ? h("div.card.rows", { id: "feed" }, rows.map((record) => row(page, record)))
      : empty("None of these", "Choose another filter."),
  ];
}

function chart(records) {
  const start = records[0].time, end = records.at(-1).time;
  const totals = (of) => { let total = 0; return records.map((record) => Math.max(0, (total += of(record) ?? 0))); };
  const saved = totals(savedBy), shown = totals((record) => record.tokens_shown);
  const top = Math.max(1, ...saved, ...shown);
  const x = (at) => (10 + (970 * (records[at].time - start)) / (end - start || 1)).toFixed(1);
  const steps = (values) => `M0 100${values.map((value, at) => `H${x(at)}V${(100 - (98 * value) / top).toFixed(1)}`).join("")}H1000`;
  const label = `Running totals: ${whole(shown.at(-1))} tokens shown, ${whole(saved.at(-1))} saved`;
  return h("div.chart", {},
    h("span.note", {}, `${brief(top)} tokens`),
    h("svg", { viewBox: "0 0 1000 101", preserveAspectRatio: "none", role: "img", "aria-label": label },
      [["saved", saved], ["shown", shown]].map(([name, values]) => [
        h(`path.area.${name}`, { d: `${steps(values)}V100Z` }), h(`path.line.${name}`, { d: steps(values) })])),
    h("div.axis.note", {}, h("span", {}, clock(start)), h("span", {}, clock(end))));
}

function row(page, record) {
  const window = page.windows.find((one) => one.id === record.window);
  const isSearch = record.event === "search";
  const subject = isSearch ? `“${[record.queries].flat().join("”, “")}”` : code(asText(record.tool ?? record.name ?? "stored result"));
  const aside = isSearch ? record.fits && `→ ${record.hits[0]}` : record.arguments && asText(record.arguments);
  const outcome = isSearch ? (record.fits ? counted(record.hits.length, "hit") : "no fit") : record.answer ?? record.outcome ?? "ok";
  const facts = {
    Arguments: record.arguments && h("pre", {}, asText(record.arguments, 2)),
    Hits: record.hits?.join(", "),
    Why: record.detail && asText(record.detail),
    Policy: record.decision && `${record.decision}${record.rule ? `, by rule ${record.rule}` : ""}`,
    Tokens: record.tokens_shown && `${whole(record.tokens_shown)} shown${record.tokens_whole ? `, in place of ${whole(record.tokens_whole)}` : ""}`,
    Time: record.ms != null && `${whole(Math.round(record.ms))} ms`,
    Window: record.window ?? "outside the shared gateway",
  };
  const tone = hasFailed(record) ? (record.outcome === "unconfirmed" ? "warn" : "bad") : undefined;
  return h("details", { id: `record-${record.id}` },
    h("summary.event", {}, h("time", {}, clock(record.time)), h("span.kind", {}, record.event),
      h("span.what", {}, subject, " ", h("span.note", {}, aside)),
      h("span.who.note", {}, window ? nameOf(window) : record.window && "closed window"), pill(outcome, tone)),
    h("dl", {}, Object.entries(facts).map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)])));
}

function servers(page) {
  const window = chosen(page) ?? page.windows[0], all = window.servers;
  const most = Math.max(1, ...all.map((server) => server.tokens));
  return [
    heading(page, "Servers", window),
    h("p.note", {}, `${counted(sum(all, (s) => s.tools), "tool")}, which would take about ${whole(sum(all, (s) => s.tokens))} tokens to list. `,
      window.config && ["A switch edits ", code(window.config), "."]),
    all.length ? all.map((server) => serverCard(page, window, server, most))
      : empty("No servers yet", "Add one with ", code("toolsift add NAME -- COMMAND"), ". It appears here at once."),
  ];
}

function serverCard(page, window, server, most) {
  const id = `${window.id}/${server.name}`, on = server.state !== "disabled";
  const about = { window: window.id, server: server.name }, tools = page.tools[id];
  const ontoggle = (event) => event.target.open && page.loadTools(window.id, server.name);
  return h("section.card.server", { id, "aria-label": server.name },
    h("div.line", {}, h("h2", {}, server.name), pill(...STATES[server.state]),
      ["user", "shared"].includes(server.scope) && pill("shared"),
      h("span.cost.note", {}, server.tools > 0 && [h("meter", { max: most, value: server.tokens, "aria-hidden": "true" }), `${whole(server.tokens)} tokens`]),
      on && server.scope && button(page, "Restart", "restart", about, `${server.name} has restarted.`, { key: id, id: `restart-${id}` }),
      server.scope && button(page, "", "switch", { ...about, on: !on }, `${server.name} is ${on ? "off" : "on"}.`,
        { kind: "button.switch", key: id, id: `switch-${id}`, role: "switch", "aria-checked": String(on), "aria-label": `Use ${server.name}` })),
    server.reason && h(on ? "p.notice.bad" : "p.note", { id: `why-${id}` }, server.reason),
    server.tools > 0 && h("details", { id: `tools-${id}`, ontoggle }, h("summary", {}, counted(server.tools, "tool")),
      tools ? tools.map((tool) => h("div.tool", {},
        h("div.line", {}, code(tool.name), pill(tool.risk), tool.action !== "allow" && pill(tool.action), h("span.cost.note", {}, `${whole(tool.tokens)} tokens`)),
        h("p.note", {}, tool.description))) : h("p.note", {}, "Loading…")),
    server.stderr && h("details", { id: `stderr-${id}` }, h("summary", {}, "Its stderr"), h("pre", {}, server.stderr)));
}

function search(page) {
  const window = chosen(page) ?? page.windows[0], query = page.params.get("q") ?? "";
  if (query && (page.trial?.query !== query || page.trial.window !== window.id)) page.trySearch(window.id, query);
  const { reply, error } = page.trial ?? {};
  const onsubmit = (event) => {
    event.preventDefault();
    page.trial = null;
    page.go({ q: event.target.query.value.trim() });
  };
  const outcome = () => h("div.columns", { id: "outcome" },
    h("section.card", {}, h("h2", {}, reply.fits ? "Best matches" : "Nothing fits well"),
      reply.hits.map((hit) => h("div.tool", {}, h("div.line", {}, code(hit.name), pill(hit.risk),
        h("span.cost.note", { title: "Confidence" }, `${Math.round(hit.confidence * 100)}%`))))),
    h("section.card", {}, h("div.line", {}, h("h2", {}, "What the model gets"), h("span.cost.note", {}, `${whole(reply.tokens)} tokens`)),
      h("pre", { id: "reply" }, reply.reply)));
  return [
    heading(page, "Try a search", window),
    h("form", { role: "search", onsubmit },
      h("input", { id: "query", type: "search", value: query, autocomplete: "off", "aria-label": "Query", placeholder: "An action and its object, such as: refund an order" }),
      h("button.primary", {}, "Search")),
    !query ? empty("See what a model would find", "A trial calls nothing, and search does not learn from it.")
      : error ? h("p.notice.bad", {}, error) : reply ? outcome() : h("p.note", {}, "Searching…"),
  ];
}

// Windows with one config have the same held tools and allowances, which are shown once.
export function waiting(page) {
  const each = (field, idOf) => [...new Map(page.windows.flatMap((window) => window[field].map((one) => {
    const id = `${field}-${idOf(one, window)}`;
    return [id, { ...one, id, question: one.id, window }];
  }))).values()];
  return {
    questions: each("questions", (one) => one.id).sort((a, b) => a.time - b.time),
    held: each("held", (one, window) => [window.config, one.tool, one.fingerprint]),
    allowed: each("allowed", (one, window) => [window.config, one.tool]),
  };
}

function approvals(page) {
  const { questions, held, allowed } = waiting(page);
  const decide = (one, label, op, body, done, isFirst) => button(page, label, op, { window: one.window.id, ...body }, done,
    { kind: isFirst ? "button.primary" : "button", key: one.id, wait: !page.settled });
  const card = (one, mark, ...body) => h("section.card.ask", { id: one.id },
    h("div.line", {}, h("h2", {}, code(one.tool)), mark, h("span.cost.note", {}, nameOf(one.window), one.time && ` · ${clock(one.time)}`)), body);
  const diffLine = (line) => h(`span.${{ "+": "good", "-": "bad" }[line[0]] ?? "same"}`, {}, `${line}\n`);
  return [
    h("div.heading", {}, h("h1", {}, "Approvals")),
    !questions.length && !held.length && empty("Nothing waits for you",
      "A call that needs your yes shows here when its host cannot ask. So does a tool that its server has changed."),
    questions.map((one) => card(one, pill(one.risk), h("p", {}, one.message), h("pre", {}, one.arguments),
      h("div.line", {}, one.answers.map((answer) =>
        decide(one, ANSWERS[answer][0], "answer", { question: one.question, answer }, ANSWERS[answer][1], answer === "once"))))),
    held.map((one) => card(one, pill("changed", "warn"),
      h("p", {}, "Its server has changed this definition. It cannot be found or called until you approve."),
      h("pre.diff", {}, one.diff.split("\n").slice(2).map(diffLine)),
      h("div.line", {}, decide(one, "Approve the change", "approve", { tool: one.tool, fingerprint: one.fingerprint }, "Approved.", true),
        decide(one, "Deny, and switch the server off", "switch", { server: one.server, on: false }, `${one.server} is off.`)))),
    allowed.length > 0 && h("section.card", { id: "allowed" }, h("h2", {}, "Always allowed"),
      allowed.map((one) => h("div.tool", { id: one.id }, h("div.line", {}, code(one.tool), h("span.cost.note", {}, one.window.config),
        decide(one, "Revoke", "revoke", { tool: one.tool }, "It will ask again."))))),
  ];
}
