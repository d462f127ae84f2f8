// The list of requests. Nothing in it moves while it is looked at: a new request goes to the end,
// and a settled one keeps its place until the reviewer clears it or looks away.

import { now, watch } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { print } from "./json.js";
import { badgeOf, counts, titleOf } from "./request.js";
import { Review } from "./review.js";
import { badge, count, span } from "./words.js";

const URGENT_MS = 30000;
const CLOCK_ERROR_MS = 1000;
const LONGEST_SUMMARY = 200; // more than a row can show
const ENDING_BADGES = { changed: "approved", gone: "closed" };

const entries = new Map();
let shown = null; // the entry in the pane
let wantedId = null; // the one that the address names
let hasLoaded = false;

const waiting = () => [...entries.values()].filter((entry) => !entry.ending);
const timeLeft = ({ request }) => Date.parse(request.expires_at) - now();

function summarise(request) {
  if (request.kind === "plan") return counts(request.calls).map((tool) => tool.text).join(", ");
  if (request.kind === "escalation") return request.reason ?? "";
  const mask = new RegExp(`\\[redacted:${request.request_id}:[^\\]]+\\]`, "g");
  return print(request.arguments).slice(1, -1).replace(mask, "•••");
}

function newEntry(request) {
  const clocks = [el("span.clock"), el("span.clock", { role: "timer" })];
  const link = el("a.row", { href: `#/approvals/${request.request_id}` },
    el(request.kind === "call" ? "strong.tool" : "strong", titleOf(request)),
    clocks[0],
    el("code.summary", summarise(request).slice(0, LONGEST_SUMMARY)),
    el("span.who", request.caller),
    badgeOf(request));
  link.addEventListener("click", () => {
    if (link.hash === location.hash) shown?.review.heading.focus();
  });
  return { request, clocks, link, item: byId("requests").appendChild(el("li", link)) };
}

function tick() {
  for (const entry of waiting()) {
    const left = timeLeft(entry);
    for (const clock of entry.clocks) {
      clock.textContent = `${span(left)} left`;
      clock.classList.toggle("urgent", left < URGENT_MS);
    }
  }
}

function recount() {
  const n = waiting().length;
  document.title = n ? `(${n}) Hatchway` : "Hatchway";
  fill(byId("waiting"), n).classList.toggle("some", n > 0);
  fill(byId("requests-title"), n ? `${n} waiting` : "None waiting");
  byId("clear").hidden = n === entries.size;
  byId("no-requests").hidden = entries.size > 0;
}

function settle(entry, ending) {
  entry.ending = ending;
  entry.link.classList.add("settled");
  for (const clock of entry.clocks) fill(clock, badge(ENDING_BADGES[ending] ?? ending));
  entry.review?.end(ending);
  recount();
}

// The list may lose a request before the answer to this reviewer's own decision has come.
async function withdraw(entry) {
  await entry.review?.sending;
  if (!entry.ending) settle(entry, timeLeft(entry) > CLOCK_ERROR_MS ? "gone" : "expired");
}

function openNext() {
  const next = waiting().find((entry) => !entry.request.own);
  if (!next) display(null);
  location.hash = next ? next.link.hash : "#/approvals";
  if (!next) byId("requests-title").focus();
}

function display(entry) {
  shown?.link.removeAttribute("aria-current");
  shown = entry;
  if (!entry) {
    fill(byId("request"), el("div.empty", wantedId && !entries.has(wantedId)
      ? [el("h2", "That request no longer waits"), el("a", { href: "#/approvals" }, "All requests")]
      : [el("h2", "Nothing to decide"), el("p", "Requests appear here as programs make them.")]));
    return;
  }
  if (!entry.review) {
    const queue = { decided: (ending) => settle(entry, ending), next: openNext };
    entry.review = new Review(entry.request, entry.clocks[1], queue);
    if (entry.ending) entry.review.end(entry.ending);
  }
  entry.link.setAttribute("aria-current", "true");
  if (!entry.ending) entry.review.arm();
  fill(byId("request"), entry.review.element);
}

function clearSettled(kept) {
  for (const [id, entry] of entries) {
    if (!entry.ending || entry === kept) continue;
    entry.item.remove();
    entries.delete(id);
  }
  recount();
}

// An empty pane has nothing to aim at, so a request may fill it. It does not get the focus.
function fillEmptyPane() {
  if (!shown) display((wantedId ? entries.get(wantedId) : waiting()[0]) ?? null);
}

function update(requests) {
  const ids = new Set(requests.map((request) => request.request_id));
  waiting().filter((entry) => !ids.has(entry.request.request_id)).forEach(withdraw);
  const arrived = requests.filter((request) => !entries.has(request.request_id));
  for (const request of arrived) entries.set(request.request_id, newEntry(request));
  if (arrived.length) fill(byId("news"), `${count(requests.length, "request")} waiting`);
  if (document.hidden) clearSettled(shown);
  hasLoaded = true;
  fillEmptyPane();
  recount();
  tick();
}

export function show(id) {
  wantedId = id;
  if (!hasLoaded) return;
  display((id ? entries.get(id) : shown ?? waiting()[0]) ?? null);
  if (id) shown?.review.heading.focus();
  else shown?.link.focus();
}

export function start(setConnected) {
  byId("clear").addEventListener("click", () => {
    if (shown?.ending) {
      wantedId = null;
      history.replaceState(null, "", "#/approvals");
      shown = null;
    }
    clearSettled();
    fillEmptyPane();
    byId("requests-title").focus();
  });
  document.addEventListener("visibilitychange", () => document.hidden && clearSettled(shown));
  setInterval(tick, 1000);
  const onList = (requests) => {
    setConnected(true);
    update(requests);
  };
  watch("approvals/events", "approvals", onList, () => setConnected(false));
}
