// What one run did.

import { el } from "./dom.js";
import { showFiles } from "./files.js";
import {
  facts, longList, section, showArguments, showLabels, showLine, showOutput, showProgram,
  showValue,
} from "./values.js";
import { badge, duration, moment, toneOf } from "./words.js";

export const KINDS = {
  run: "Run", step: "Session step", ask: "Task", plan: "Planning", apply: "Applied plan",
};

export function describeCall(call, requestId) {
  const verdict = [call.reviewer_id && `Reviewed by ${call.reviewer_id}`, call.reason];
  const remarks = [verdict.filter(Boolean).join(": "), call.note];
  if (call.arguments_truncated) remarks.push("The arguments were too long to keep whole");
  return el(`li.${toneOf(call.outcome)}`,
    el("div.call",
      el("code.tool", showLine(call.tool ?? "(malformed)")),
      badge(call.outcome),
      call.duration_ms !== undefined && el("span.quiet", duration(call.duration_ms))),
    call.arguments?.size !== 0 && showArguments(call.arguments, requestId),
    remarks.filter(Boolean).map((remark) => el("p.quiet", showLine(remark))),
    call.requested_arguments &&
      [el("p.quiet", "The program had asked for"), showArguments(call.requested_arguments)]);
}

function describeError({ type, message, traceback }) {
  return section("Error",
    el("p.note.bad", showLine(`${type}: ${message}`)), traceback && showOutput(traceback));
}

function describeFiles({ run_id: id, files = [], files_left_out: leftOut = [] }) {
  return files.length + leftOut.length > 0 && section("Files",
    files.length > 0 && showFiles(id, files),
    longList(el("div"), leftOut, "file", ({ path, reason }) =>
      el("p.quiet", "Left out: ", showLine(path), ": ", showLine(reason))));
}

function describeSource({ kind, program, steps = [] }) {
  return [
    program && (kind === "ask"
      ? section("Task", showOutput(program))
      : section("Program", showProgram(program))),
    steps.map((step) => step.program && section(`Step ${step.step}`, showProgram(step.program))),
  ];
}

function describeFacts(run) {
  return facts(
    ["Caller", showLine(run.caller)],
    ["Sent by", run.submitter !== run.caller && showLine(run.submitter)],
    ["Started", moment(run.created_at)],
    ["Ran for", run.timing?.run_ms > 0 && duration(run.timing.run_ms)],
    ["Waited for reviewers", run.timing?.waiting_ms > 0 && duration(run.timing.waiting_ms)],
    ["Sandbox", run.backend],
    ["Labels", showLabels(run.labels)],
  );
}

function describeSuspension({ approvals = [] }) {
  const link = ({ request_id: id, tool, kind }) =>
    el("li", el("a", { href: `#/approvals/${id}` }, showLine(tool ?? kind), " ", el("code", id)));
  return [
    el("p.note.wary", "This run waits for a decision, and holds no sandbox meanwhile. ",
      "It continues from the call that is decided, and repeats no earlier one."),
    approvals.length > 0 && section("Waits for", longList(el("ul"), approvals, "request", link)),
  ];
}

export function describeRun(run) {
  return [
    describeFacts(run),
    run.status === "suspended" && describeSuspension(run),
    run.view === "review" && el("p.note",
      "As a reviewer you see this run's calls. Its program, output and files are its caller's."),
    run.error && describeError(run.error),
    (run.value ?? null) !== null && section("Value", showValue(run.value)),
    run.unknown_calls?.length > 0 && section("May or may not have happened",
      longList(el("ol.timeline"), run.unknown_calls, "call", (call) => describeCall(call))),
    section("Calls", run.calls.length
      ? longList(el("ol.timeline"), run.calls, "call", (call) => describeCall(call))
      : el("p.quiet", run.finished_at ? "It called no tool." : "None has been settled yet.")),
    describeFiles(run),
    run.stdout && section("Output", showOutput(run.stdout)),
    run.stderr && section("Standard error", showOutput(run.stderr)),
    run.truncated && el("p.note.wary", "The output passed its limit; its start and end were kept."),
    describeSource(run),
  ];
}
