// Edits a call's arguments, one field each. A field that is left alone keeps its very value.

import { el, fill, quoteVisibly } from "./dom.js";
import { parse, print } from "./json.js";
import { showLine, showValue } from "./values.js";

const LONGEST_EDITABLE = 100000;
const MOST_ROWS = 8;

function newField(name, original, index, requestId) {
  const id = `argument-${index}`;
  const label = el("dt", { id: `${id}-name` }, showLine(name, requestId));
  const text = print(original, "", quoteVisibly);
  if (text.length > LONGEST_EDITABLE) {
    const note = el("p.quiet", "Too long to edit here. It stays as it is.");
    const row = el("div", label, el("dd", showValue(original, requestId), note));
    return { name, row, read: () => ({ value: original }) };
  }

  const note = el("p.quiet", { id: `${id}-note` });
  const input = el("textarea", {
    rows: Math.min(MOST_ROWS, text.split("\n").length + Math.floor(text.length / 60)),
    spellcheck: false, autocapitalize: "off", autocorrect: "off", autocomplete: "off",
    "aria-labelledby": label.id, "aria-describedby": note.id,
  });
  input.value = text;

  function read() {
    if (input.value === text) return { value: original };
    if (input.value.trim() === "") return { changed: true };
    try {
      const value = parse(input.value);
      return { value, changed: print(value) !== print(original) };
    } catch (error) {
      return { error: error.message };
    }
  }

  input.addEventListener("input", () => {
    const { value, changed, error } = read();
    input.setAttribute("aria-invalid", Boolean(error));
    input.classList.toggle("changed", Boolean(changed));
    if (error) fill(note, el("span.problem", `Not JSON: ${error}.`));
    else if (value === undefined) fill(note, "This argument will be left out.");
    else fill(note, changed && ["Was ", showValue(original, requestId)]);
  });
  return { name, row: el("div", label, el("dd", input, note)), input, read };
}

export function newEditor(request) {
  const fields = Array.from(request.arguments, ([name, value], i) =>
    newField(name, value, i, request.request_id));
  const element = el("section",
    el("h3", "Edit the arguments"),
    el("dl.arguments.editor", fields.map((field) => field.row)),
    el("p.quiet", "Each value is JSON, so text goes in double quotes. An empty field is left out.",
      request.redacted?.length > 0 && " A mask that you leave whole stands for its real value."));

  // The new arguments. Throws what the reviewer has to put right.
  function result() {
    const read = fields.map((field) => ({ ...field, ...field.read() }));
    const wrong = read.find((field) => field.error);
    wrong?.input.focus();
    if (wrong) throw new Error("A value is not JSON. Nothing was sent.");
    if (!read.some((field) => field.changed)) throw new Error("Nothing has been changed yet.");
    const kept = read.filter((field) => field.value !== undefined);
    return new Map(kept.map((field) => [field.name, field.value]));
  }

  return { element, result, focus: () => element.querySelector("textarea")?.focus() };
}
