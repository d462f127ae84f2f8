// What a reviewer reads about one request.

import { el } from "./dom.js";
import {
  facts, longList, section, showArguments, showLine, showProgram, showValue,
} from "./values.js";
import { badge, count } from "./words.js";

const MOST_COLUMNS = 4;

export function titleOf(request) {
  if (request.kind === "plan") return `Plan of ${count(request.calls.length, "call")}`;
  return request.kind === "escalation" ? "Let the run go on?" : request.tool;
}

export const badgeOf = (request) => badge(request.kind === "call" ? request.effect : request.kind);

// "37 × give_raise", for each tool of a plan.
export function counts(calls) {
  const tools = new Map();
  for (const { tool, effect } of calls) tools.set(tool, [(tools.get(tool)?.[0] ?? 0) + 1, effect]);
  return Array.from(tools, ([tool, [n, effect]]) => ({ text: `${n} × ${tool}`, effect }));
}

// The arguments' names, if every call has the same few: then each gets a column.
function sharedNames(calls) {
  const names = [...(calls[0]?.arguments.keys() ?? [])];
  const fits = ({ arguments: given }) =>
    given.size === names.length && names.every((name) => given.has(name));
  const isNarrow = names.length <= MOST_COLUMNS && names.every((name) => /^\w{1,24}$/.test(name));
  return isNarrow && calls.every(fits) ? names : null;
}

function planTable({ calls, request_id: id }) {
  const names = sharedNames(calls);
  const isResumed = calls.some((call) => call.state && call.state !== "pending");
  const cells = (given) =>
    names ? names.map((name) => showValue(given.get(name), id)) : [showArguments(given, id)];
  const row = (call) =>
    el("tr",
      el("th", { scope: "row" }, call.number),
      el("td", el("code", showLine(call.tool))),
      isResumed && el("td", badge(call.state ?? "pending")),
      cells(call.arguments).map((cell) => el("td", cell)));
  const heading = (text) => el("th", { scope: "col" }, text);
  const headings = ["#", "Tool", isResumed && "State", !names && "Arguments"].filter(Boolean);
  const body = el("tbody");
  const head = el("tr", headings.map(heading), names?.map((name) => heading(el("code", name))));
  return longList(el("table.plan", el("thead", head), body), calls, "call", row, body);
}

function describePlan(request) {
  const unknown = request.calls.filter((call) => call.state === "unknown").length;
  return section("Calls, in order",
    el("ul.counts", counts(request.calls).map(({ text, effect }) =>
      el("li", el("code", text), badge(effect)))),
    unknown > 0 && el("p.note.wary",
      `${count(unknown, "call")} may already have had an effect. Approving repeats them.`),
    planTable(request));
}

function describeCall(request) {
  const title = request.kind === "call" ? "Arguments" : "The call that set this off";
  return section(title,
    request.kind !== "call" &&
      el("p", el("code", showLine(request.tool)), " ", badge(request.effect)),
    showArguments(request.arguments, request.request_id));
}

// What a yes would run.
export function describeSubject(request) {
  const places = request.redacted ?? [];
  return [
    request.kind === "plan" ? describePlan(request) : request.tool && describeCall(request),
    places.length > 0 && el("p.quiet.masked",
      "Masked for reviewers: ", showLine(places.join(", ")), ". The tool gets the real values."),
  ];
}

export function describeOrigin(request) {
  const { caller, submitter, reason, request_id: id } = request;
  const run = request.task_id ?? request.run_id;
  return facts(
    ["Caller", showLine(caller)],
    ["Sent by", submitter && submitter !== caller && showLine(submitter)],
    ["Run", submitter ? el("a", { href: `#/runs/${run}` }, el("code", run)) : el("code", run)],
    ["Why it is asked", reason && showLine(reason, id)],
  );
}

export function describeBackground({ context = null, program, request_id: id }) {
  return [
    context !== null && context.size !== 0 && section("Context", showArguments(context, id)),
    program && section("Program", showProgram(program, id)),
  ];
}
