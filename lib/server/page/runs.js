// The history: a list of runs, newest first, and the one that is open.

import { get } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { describeRun, KINDS } from "./run.js";
import { scroller } from "./values.js";
import { badge, count, moment } from "./words.js";

const REFRESH_MS = 2000;
const NO_PREVIEW = { full: "no program", review: "only its calls are shown" };

const rows = new Map();
let older = null; // the `before` of the page after the last one
let opened = null;
let isLoading = false;

function drawRow(row, run) {
  const state = [run.status, run.call_count, run.refused_calls].join();
  if (row.state === state) return;
  row.state = state;
  fill(row.link,
    el("strong", KINDS[run.kind], " ", el("code", run.run_id.slice(0, 8))),
    el("span.clock", moment(run.created_at)),
    el("code.summary", run.preview?.trim().split(/\r?\n/)[0] ?? NO_PREVIEW[run.view]),
    el("span.who", run.caller, run.call_count === null ? "" : ` · ${count(run.call_count, "call")}`,
      run.refused_calls > 0 && `, ${run.refused_calls} refused`),
    badge(run.status));
}

function rowOf(run) {
  if (!rows.has(run.run_id)) {
    const link = el("a.row", { href: `#/runs/${run.run_id}` });
    rows.set(run.run_id, { link, item: el("li", link) });
  }
  drawRow(rows.get(run.run_id), run);
  return rows.get(run.run_id);
}

function markOpened() {
  for (const [id, { link }] of rows) link.setAttribute("aria-current", id === opened?.id);
}

function finishList() {
  byId("older").hidden = older === null;
  byId("no-runs").hidden = rows.size > 0;
  markOpened();
}

async function loadNewest() {
  const list = byId("run-list");
  const page = await get("runs");
  // With nothing in common there may be a gap between the two, so the list starts afresh.
  const isFresh = !page.runs.some((run) => rows.has(run.run_id));
  // Under a pointer the rows stay where they are.
  const isAimedAt = matchMedia("(hover: hover)").matches && list.matches(":hover");
  if (isFresh && !isAimedAt) {
    rows.clear();
    fill(list);
    older = page.next;
  }
  const runs = page.runs.filter((run) => !isAimedAt || rows.has(run.run_id));
  list.prepend(...runs.map((run) => rowOf(run).item).filter((item) => !item.isConnected));
  finishList();
}

function appendOlder(page, before) {
  if (before !== older) return;
  const added = page.runs.map(rowOf);
  byId("run-list").append(...added.map((row) => row.item));
  older = page.next;
  added[0]?.link.focus();
  finishList();
}

const loadOlder = (before) =>
  get(`runs?before=${before}`).then((page) => appendOlder(page, before));

function drawOpened(view, run) {
  const state = [run.status, run.calls.length].join();
  if (view.hasEnded || view.state === state) return;
  view.state = state;
  view.hasEnded = run.finished_at !== null;
  fill(view.heading, KINDS[run.kind], " ", el("code", run.run_id));
  fill(view.status, badge(run.status));
  fill(view.body, describeRun(run));
}

function loadOpened(view) {
  return get(`runs/${view.id}`).then((run) => drawOpened(view, run), (error) => {
    view.hasEnded = error.status === 404;
    if (!view.state) fill(view.body, el("p.note.bad", `It cannot be shown: ${error.message}.`));
  });
}

function open(id) {
  const view = {
    id, heading: el("h2", { tabindex: -1 }, "Run"), status: el("span"), body: el("div.sheet"),
  };
  const back = el("a.back", { href: "#/runs", "aria-label": "All runs" });
  fill(byId("run"), el("article.pane",
    el("header", el("div.sheet", back, view.heading, view.status)), scroller(view.body)));
  view.heading.focus();
  loadOpened(view);
  return view;
}

const report = (loading) => loading.then(
  () => fill(byId("runs-problem")),
  (error) => fill(byId("runs-problem"), `Not up to date: ${error.message}.`));

function refresh() {
  if (isLoading || document.hidden || byId("runs").hidden) return;
  isLoading = true;
  const loads = [report(loadNewest()), opened && !opened.hasEnded && loadOpened(opened)];
  Promise.all(loads).finally(() => (isLoading = false));
}

export function show(id) {
  if (!id) rows.get(opened?.id)?.link.focus();
  opened = null;
  refresh();
  if (id) opened = open(id);
  else fill(byId("run"), el("div.empty",
    el("h2", "Choose a run"), el("p", "Its calls, output and files appear here.")));
  markOpened();
}

export function start() {
  byId("older").addEventListener("click", () => report(loadOlder(older)));
  setInterval(refresh, REFRESH_MS);
}
