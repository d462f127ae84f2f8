// The calls whose outcome is unknown. As with requests, a new one joins the end of the list, and a
// resolved one keeps its place, so that a click never meets another call than it was aimed at.

import { get, post } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { parse, print } from "./json.js";
import { facts, scroller, section, showArguments, showLine } from "./values.js";
import { badge, count, moment } from "./words.js";

const REFRESH_MS = 5000;
const ARMING_MS = 500;
const LONGEST_SUMMARY = 200;

const ENDINGS = {
  happened: "You recorded that it happened. It will not be made again.",
  did_not_happen: "You recorded that it did not happen. It may now be made again.",
  closed: "This call is no longer in doubt: it was resolved elsewhere, or is being made again.",
  own: "This is your own call. Another must resolve it.",
};

const entries = new Map();
let wantedId = null;
let shown = null;
let isLoading = false;

const titleOf = (call) => call.tool ?? "A plan's call";

function recount() {
  const n = [...entries.values()].filter((entry) => !entry.ending).length;
  fill(byId("calls-alarm"), n > 0 && el("span.badge.wary", n));
  fill(byId("calls-title"), n ? `${count(n, "call")} in doubt` : "None in doubt");
}

// Buttons that have just appeared ignore what was aimed at whatever was there before.
function offer(entry, ...controls) {
  if (entry.actions.contains(document.activeElement)) entry.heading.focus();
  fill(entry.problem);
  fill(entry.actions, controls);
  const buttons = [...entry.actions.querySelectorAll("button")];
  const arm = (isArmed) => buttons.forEach((each) => (each.ariaDisabled = !isArmed));
  arm(false);
  setTimeout(() => arm(true), ARMING_MS);
}

function button(entry, classes, label, act) {
  const onclick = ({ target }) => target.ariaDisabled === "false" && !entry.sending && act();
  return el(`button${classes}`, { type: "button", onclick }, label);
}

function settle(entry, ending) {
  entry.ending = ending;
  entry.link.classList.toggle("settled", Boolean(ending));
  fill(entry.state, ending ? badge(ending) : entry.call.made_at && moment(entry.call.made_at));
  if (entry === shown) offerChoice(entry);
  recount();
}

function send(entry, happened, reason, result) {
  const members = new Map([["happened", happened], ["reason", reason.trim() || null]]);
  try {
    if (result.trim()) members.set("result", parse(result));
  } catch {
    fill(entry.problem, 'The result must be JSON, such as {"id": "R-7"}.');
    return;
  }
  const fail = (error) => fill(entry.problem, error.status
    ? `Nothing was recorded: ${error.message}.`
    : "The service did not answer, so this may not have been recorded.");
  entry.sending = post(`calls/${entry.call.call_id}`, print(members))
    .then(() => settle(entry, happened ? "happened" : "did_not_happen"), fail)
    .finally(() => (entry.sending = null));
}

function offerToConfirm(entry, happened) {
  const field = (label) =>
    el("input", { type: "text", autocomplete: "off", placeholder: label, "aria-label": label });
  const reason = field("How you know");
  const result = field("Its result, as JSON");
  offer(entry, reason, happened && !entry.call.plan_id && result,
    button(entry, "", "Cancel", () => offerChoice(entry)),
    button(entry, ".primary", happened ? "Record: happened" : "Record: did not happen",
      () => send(entry, happened, reason.value, result.value)));
  reason.focus();
}

function offerChoice(entry) {
  const status = ENDINGS[entry.ending ?? (entry.call.own && "own")];
  if (status) offer(entry, el("p.status", status));
  else offer(entry,
    button(entry, "", "It did not happen", () => offerToConfirm(entry, false)),
    button(entry, "", "It happened", () => offerToConfirm(entry, true)));
}

function describe(call) {
  const run = call.run_id && el("code", call.run_id);
  return [
    facts(
      ["Call", el("code", call.call_id)],
      ["Made", call.made_at && moment(call.made_at)],
      ["Caller", call.caller && showLine(call.caller)],
      ["Run", run && call.submitter ? el("a", { href: `#/runs/${call.run_id}` }, run) : run],
      ["Plan", call.plan_id && el("code", call.plan_id)],
    ),
    section("What went wrong", el("p.note.wary", showLine(call.reason))),
    call.arguments && section("Arguments", showArguments(call.arguments)),
    el("p.quiet.masked", "Look it up in the other system first. What you record cannot be undone."),
  ];
}

function display(entry) {
  shown?.link.removeAttribute("aria-current");
  shown = entry;
  if (!entry) {
    const title = entries.size ? "Choose a call" : "Nothing is in doubt";
    fill(byId("call"), el("div.empty", el("h2", wantedId ? "That call is not in doubt" : title),
      el("p", "Calls that may or may not have had their effect appear here.")));
    return;
  }
  entry.link.setAttribute("aria-current", "true");
  entry.heading = el("h2.tool", { tabindex: -1 }, showLine(titleOf(entry.call)));
  entry.problem = el("p.problem", { role: "alert" });
  entry.actions = el("div.actions");
  offerChoice(entry);
  fill(byId("call"), el("article.pane",
    el("header", el("div.sheet",
      el("a.back", { href: "#/calls", "aria-label": "All calls" }), entry.heading)),
    scroller(el("div.sheet", describe(entry.call))),
    el("footer", el("div.sheet", entry.problem, entry.actions))));
}

function newEntry(call) {
  const state = el("span.clock");
  const summary = call.arguments ? print(call.arguments).slice(1, -1) : "";
  const link = el("a.row", { href: `#/calls/${call.call_id}` },
    el("strong.tool", titleOf(call)), state,
    el("code.summary", summary.slice(0, LONGEST_SUMMARY)),
    el("span.who", call.caller), badge("unknown"));
  byId("call-list").append(el("li", link));
  return { call, link, state };
}

// One that is listed again was made again, and is in doubt again.
function update(calls) {
  const listed = new Map(calls.map((call) => [call.call_id, call]));
  for (const [id, entry] of entries)
    if (!entry.ending && !entry.sending && !listed.has(id)) settle(entry, "closed");
  for (const [id, call] of listed) {
    const known = entries.get(id);
    if (known && known.ending !== "closed" && known.call.made_at === call.made_at) continue;
    const entry = Object.assign(known ?? newEntry(call), { call });
    entries.set(id, entry);
    settle(entry, null);
    if (entry === shown) display(entry);
  }
  fill(byId("calls-problem"));
  recount();
  if (!shown) display(entries.get(wantedId) ?? null);
}

function refresh() {
  if (isLoading || document.hidden) return;
  isLoading = true;
  get("calls?outcome=unknown")
    .then(update, (error) => fill(byId("calls-problem"), `Not up to date: ${error.message}.`))
    .finally(() => (isLoading = false));
}

export function show(id) {
  if (!id) shown?.link.focus();
  wantedId = id;
  display(entries.get(id) ?? null);
  shown?.heading.focus();
  refresh();
}

export function start() {
  setInterval(refresh, REFRESH_MS);
  refresh();
}
