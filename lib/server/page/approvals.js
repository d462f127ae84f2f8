// The list of requests. Nothing in it moves while it is looked at: a new request goes to the end,
// and a settled one keeps its place until the reviewer clears it or looks away. The list holds one
// page of the queue, and any request from outside that page which has been opened.

import { get, now, watch } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { print } from "./json.js";
import { badgeOf, counts, titleOf } from "./request.js";
import { Review } from "./review.js";
import { badge, count, span } from "./words.js";

const PAGE_SIZE = 100;
const OUTSIDE_REFRESH_MS = 2000;
const URGENT_MS = 30000;
const CLOCK_ERROR_MS = 1000;
const LONGEST_SUMMARY = 200; // more than a row can show
const ENDING_BADGES = { changed: "approved", gone: "closed" };

const entries = new Map();
let shown = null; // the entry in the pane
let wantedId = null; // the one that the address names
let hasLoaded = false;
const pageStarts = []; // for each page before this one, the id of its last request
let lastOfPage = null; // the same for this one, if others follow it
let stopWatching = null;
let onConnection = null;

const waiting = () => [...entries.values()].filter((entry) => !entry.ending);
const timeLeft = ({ request }) => Date.parse(request.expires_at) - now();

function summarise(request) {
  if (request.kind === "plan") return counts(request.calls).join(", ");
  if (request.kind === "escalation") return request.reason ?? "";
  const mask = new RegExp(`\\[redacted:${request.request_id}:[^\\]]+\\]`, "g");
  const shapes = new Map(request.summaries?.map(({ argument, shape }) => [argument, shape]));
  const spell = ([name, value]) => `${print(name)}: ${shapes.get(name) ?? print(value)}`;
  return Array.from(request.arguments, spell).join(", ").replace(mask, "•••");
}

function standingOf({ voted, own, may_approve: mayApprove, votes = [] }) {
  if (voted) return " · you approved";
  if (!mayApprove && !own) return " · for others";
  return votes.length > 0 && ` · ${count(votes.length, "approval")}`;
}

function drawRow({ request, link, clocks }) {
  fill(link,
    el(request.kind === "call" ? "strong.tool" : "strong", titleOf(request)),
    clocks[0],
    el("code.summary", summarise(request).slice(0, LONGEST_SUMMARY)),
    el("span.who", request.caller, standingOf(request)),
    badgeOf(request));
}

function newEntry(request) {
  const clocks = [el("span.clock"), el("span.clock", { role: "timer" })];
  const link = el("a.row", { href: `#/approvals/${request.request_id}` });
  link.addEventListener("click", () => {
    if (link.hash === location.hash) shown?.review.heading.focus();
  });
  const entry = { request, clocks, link, item: byId("requests").appendChild(el("li", link)) };
  drawRow(entry);
  return entry;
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
  const isPart = lastOfPage !== null || pageStarts.length > 0;
  const figure = isPart ? `${n}+` : n;
  document.title = figure ? `(${figure}) Hatchway` : "Hatchway";
  fill(byId("waiting"), figure).classList.toggle("some", Boolean(figure));
  fill(byId("requests-title"), n ? `${n} waiting` : "None waiting",
    isPart && ` on page ${pageStarts.length + 1}`);
  byId("earlier").hidden = pageStarts.length === 0;
  byId("later").hidden = lastOfPage === null;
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

const isOpenToMe = ({ request }) => request.may_approve && !request.voted;
const firstToRead = () => waiting().find(isOpenToMe) ?? waiting()[0];

// After an edit the pane is built anew, so that no click meant for the old arguments counts.
function renew(entry, request) {
  const old = entry.request;
  const isEdited = (request.revision ?? 0) > (old.revision ?? 0);
  if (entry.ending || (request.revision ?? 0) < (old.revision ?? 0)) return;
  if (!isEdited && JSON.stringify(request.votes) === JSON.stringify(old.votes)) return;
  entry.request = request;
  drawRow(entry);
  if (!isEdited) {
    entry.review?.recount(request);
    return;
  }
  const hadFocus = entry.review?.element.contains(document.activeElement);
  entry.review = null;
  if (entry === shown) display(entry);
  if (hadFocus) entry.review.heading.focus();
}

const isOver = (error) => error.status === 404 || error.status === 409;

function lookUp(entry) {
  return get(`approvals/${entry.request.request_id}`)
    .then((request) => renew(entry, request), (error) => isOver(error) && withdraw(entry));
}

// A link may name a request that is on another page.
async function fetchWanted() {
  const id = wantedId;
  if (!id || entries.has(id)) return;
  fill(byId("request"), el("div.empty", el("p", "Looking for that request…")));
  try {
    const request = await get(`approvals/${id}`);
    if (!entries.has(id)) entries.set(id, Object.assign(newEntry(request), { isOutside: true }));
    recount();
    tick();
    if (id === wantedId) show(id);
  } catch (error) {
    if (id !== wantedId || shown) return;
    fill(byId("request"), el("div.empty",
      el("h2", isOver(error) ? "That request no longer waits" : "That request cannot be shown"),
      el("p", error.message), el("a", { href: "#/approvals" }, "All requests")));
  }
}

function openNext() {
  const next = waiting().find(isOpenToMe);
  if (!next) display(null);
  location.hash = next ? next.link.hash : "#/approvals";
  if (!next) byId("requests-title").focus();
}

function display(entry) {
  shown?.link.removeAttribute("aria-current");
  shown = entry;
  if (!entry) {
    fill(byId("request"), el("div.empty",
      el("h2", "Nothing to decide"), el("p", "Requests appear here as programs make them.")));
    return;
  }
  if (!entry.review) {
    const decided = (ending) => settle(entry, ending);
    const queue = { decided, voted: () => void lookUp(entry), next: openNext };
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
  if (shown || (wantedId && !entries.has(wantedId))) return;
  display((wantedId ? entries.get(wantedId) : firstToRead()) ?? null);
}

function update(requests) {
  const ids = new Set(requests.map((request) => request.request_id));
  lastOfPage = requests.at(-1)?.more ? requests.at(-1).request_id : null;
  for (const entry of waiting()) {
    if (ids.has(entry.request.request_id)) entry.isOutside = false;
    else if (entry.isOutside) continue;
    else if (lastOfPage === null) withdraw(entry);
    else lookUp(Object.assign(entry, { isOutside: true })); // it may only have left the page
  }
  for (const request of requests)
    if (entries.has(request.request_id)) renew(entries.get(request.request_id), request);
  const arrived = requests.filter((request) => !entries.has(request.request_id));
  for (const request of arrived) entries.set(request.request_id, newEntry(request));
  if (arrived.length) fill(byId("news"), `${count(requests.length, "request")} waiting`);
  if (document.hidden) clearSettled(shown);
  const isFirst = !hasLoaded;
  hasLoaded = true;
  if (isFirst && wantedId) show(wantedId);
  else fillEmptyPane();
  recount();
  tick();
}

export function show(id) {
  wantedId = id;
  if (!hasLoaded) return;
  display((id ? entries.get(id) : shown ?? firstToRead()) ?? null);
  shown?.link.scrollIntoView({ block: "nearest" });
  if (id) shown?.review.heading.focus();
  else shown?.link.focus();
  fetchWanted();
}

function watchPage() {
  const after = pageStarts.length > 0 ? `&after=${pageStarts.at(-1)}` : "";
  const onList = (requests) => {
    onConnection(true);
    update(requests);
  };
  // The request that this page starts after may have been forgotten.
  const onLost = (failure) =>
    failure?.status === 404 && after ? turnPage(() => pageStarts.pop()) : onConnection(false);
  stopWatching = watch(`approvals/events?limit=${PAGE_SIZE}${after}`, "approvals", onList, onLost);
}

function turnPage(move) {
  stopWatching();
  move();
  lastOfPage = wantedId = null;
  history.replaceState(null, "", "#/approvals");
  entries.clear();
  fill(byId("requests"));
  display(null);
  recount();
  byId("requests-title").focus();
  watchPage();
}

export function start(setConnected) {
  onConnection = setConnected;
  byId("earlier").addEventListener("click", () => turnPage(() => pageStarts.pop()));
  byId("later").addEventListener("click", () => turnPage(() => pageStarts.push(lastOfPage)));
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
  setInterval(() => {
    if (!document.hidden) waiting().filter((entry) => entry.isOutside).forEach(lookUp);
  }, OUTSIDE_REFRESH_MS);
  watchPage();
}
