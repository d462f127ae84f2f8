// The journal's verification state. A fault also marks its tab, on every view.

import { get } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { facts, showLine } from "./values.js";
import { badge, moment } from "./words.js";

const REFRESH_MS = 60000;
const WHILE_VERIFYING_MS = 1000;

const STATES = {
  pending: ["checking", "The journal is being verified", "This takes a moment for a long one."],
  ok: ["verified", "The journal is intact", "Each record is authentic and follows the one before."],
  fault: ["broken", "The journal fails verification", "Tell whoever operates this service."],
  error: ["unknown", "The journal could not be verified", "Tell whoever operates this service."],
};

let timer;

function draw({ state, records, checked_at: checkedAt, fault, notes = [], error }) {
  const [word, title, advice] = STATES[state];
  fill(byId("journal-alarm"), (state === "fault" || state === "error") && badge(word));
  fill(byId("journal-state"),
    badge(word), el("h2", title), el("p.quiet", advice),
    (fault || error) && el("p.note.bad", showLine(fault?.message ?? error)),
    facts(
      ["Records verified", (state === "ok" || fault) && records.toLocaleString("en")],
      ["Checked", checkedAt && moment(checkedAt)],
      ["Fault in", fault?.file && showLine(`${fault.file}, line ${fault.line}`)],
    ),
    notes.map((note) => el("p.note", showLine(note))));
}

export async function show() {
  const audit = await get("audit").catch((error) => ({ state: "error", error: error.message }));
  draw(audit);
  clearTimeout(timer);
  timer = setTimeout(show, audit.verifying ? WHILE_VERIFYING_MS : REFRESH_MS);
}

export const start = show;
