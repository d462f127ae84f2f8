// What a reviewer reads about one request.

import { el } from "./dom.js";
import { describeCall as describeEarlierCall } from "./run.js";
import { argumentViewer, describeFiles } from "./summary.js";
import {
  facts, longList, section, showArguments, showLabels, showLine, showProgram, showValue,
} from "./values.js";
import { badge, count, moment } from "./words.js";

const MOST_COLUMNS = 4;

export function titleOf(request) {
  if (request.kind === "plan") return `Plan of ${count(request.calls.length, "call")}`;
  return request.kind === "escalation" ? "Let the run go on?" : request.tool;
}

export const badgeOf = (request) => badge(request.kind === "call" ? request.effect : request.kind);

// "37 × give_raise", for each tool of a plan.
export function counts(calls) {
  const tools = new Map();
  for (const { tool } of calls) tools.set(tool, (tools.get(tool) ?? 0) + 1);
  return Array.from(tools, ([tool, n]) => `${n} × ${tool}`);
}

// The arguments' names, if every call has the same few: then each gets a column.
function sharedNames(calls) {
  const names = [...(calls[0]?.arguments.keys() ?? [])];
  const fits = ({ arguments: given }) =>
    given.size === names.length && names.every((name) => given.has(name));
  const isNarrow = names.length <= MOST_COLUMNS && names.every((name) => /^\w{1,24}$/.test(name));
  return isNarrow && calls.every(fits) ? names : null;
}

function planTable(request) {
  const { calls, request_id: id } = request;
  const names = sharedNames(calls);
  const isResumed = calls.some((call) => call.state && call.state !== "pending");
  const cells = (call) => {
    const show = argumentViewer(call, request);
    return names?.map((name) => show(call.arguments.get(name), name)) ??
      [showArguments(call.arguments, id, show)];
  };
  const row = (call) =>
    el("tr",
      el("th", { scope: "row" }, call.number),
      el("td", el("code", showLine(call.tool))),
      isResumed && el("td", badge(call.state ?? "pending")),
      cells(call).map((cell) => el("td", cell)));
  const heading = (text) => el("th", { scope: "col" }, text);
  const headings = ["#", "Tool", isResumed && "State", !names && "Arguments"].filter(Boolean);
  const body = el("tbody");
  const head = el("tr", headings.map(heading), names?.map((name) => heading(el("code", name))));
  return longList(el("table.plan", el("thead", head), body), calls, "call", row, body);
}

function describeTotals({ calls, totals = [], request_id: id }) {
  const sum = ([name, value]) => el("div", el("dt", showLine(name, id)),
    el("dd", value === null ? el("span.quiet", "cannot be added up") : showValue(value)));
  return section("Totals", el("ul.totals", totals.map(({ tool, count: n, sums }) => el("li",
    el("div.call", el("code.tool", `${n} × `, showLine(tool)),
      badge(calls.find((call) => call.tool === tool).effect)),
    sums.size > 0 && el("dl.arguments", [...sums].map(sum))))));
}

function describePlan(request) {
  const unknown = request.calls.filter((call) => call.state === "unknown").length;
  return [describeTotals(request), section("Calls, in order",
    unknown > 0 && el("p.note.wary",
      `${count(unknown, "call")} may already have had an effect. Approving repeats them.`),
    planTable(request))];
}

function describeCall(request) {
  const id = request.request_id;
  const title = request.kind === "call" ? "Arguments" : "The call that set this off";
  return section(title,
    request.kind !== "call" &&
      el("p", el("code", showLine(request.tool)), " ", badge(request.effect)),
    request.description && el("p.quiet.description", showLine(request.description, id)),
    request.revision && el("p.note.wary", showLine(request.edited_by),
      " has changed these arguments. Approvals from before that no longer count."),
    showArguments(request.arguments, id, argumentViewer(request, request)));
}

// Who must approve, and who has.
export function describeVotes({ reviewers, votes = [] }) {
  const counted = ({ groups }) =>
    votes.filter((vote) => !groups.length || groups.some((group) => vote.groups.includes(group)));
  const requirement = (wanted) => {
    const have = Math.min(counted(wanted).length, wanted.quorum);
    return el("li",
      el(`span.badge.${have < wanted.quorum ? "wary" : "good"}`, `${have} of ${wanted.quorum}`),
      `from ${wanted.groups.join(" or ") || "any group"}`);
  };
  const vote = ({ reviewer_id: name, groups, at, reason }) =>
    el("li", el("strong", name), groups.length > 0 && ` (${groups.join(", ")})`, " approved on ",
      moment(at), reason && [": ", showLine(reason)]);
  return reviewers && section("Approvals needed",
    el("ul.counts", reviewers.map(requirement)), el("ul.votes", votes.map(vote)));
}

// What a yes would run.
export function describeSubject(request) {
  const places = request.redacted ?? [];
  return [
    request.kind === "plan" ? describePlan(request) : request.tool && describeCall(request),
    describeFiles(request),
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
    ["Labels", showLabels(request.labels)],
  );
}

export const describeTask = ({ task, request_id: id }) =>
  task && section("Task", el("p.task", showLine(task, id)));

function describeEarlierCalls(request) {
  const { earlier_calls: calls = [], earlier_calls_left_out: leftOut, request_id: id } = request;
  return calls.length > 0 && section("Earlier calls of this run",
    leftOut > 0 && el("p.quiet", `After ${count(leftOut, "call")} not shown here:`),
    el("ol.timeline", calls.map((call) => describeEarlierCall(call, id))));
}

export function describeBackground(request) {
  const { context = null, requested_arguments: asked, program, line, request_id: id } = request;
  return [
    asked && section("The program had asked for", showArguments(asked, id)),
    context !== null && context.size !== 0 && section("Context", showArguments(context, id)),
    program && section("Program",
      line && el("p.quiet", `By its own account, it makes this call on line ${line}.`),
      showProgram(program, id, line)),
    describeEarlierCalls(request),
  ];
}
