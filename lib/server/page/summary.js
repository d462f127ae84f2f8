// A request's large arguments, as the service has summarised them, and the files among them.

import { getBytes } from "./api.js";
import { el, fill } from "./dom.js";
import { saveAs } from "./files.js";
import { Numeral } from "./json.js";
import { longList, section, showLine, showValue } from "./values.js";
import { size } from "./words.js";

// The very text that the digest is of.
function compact(value) {
  if (value instanceof Numeral) return value.text;
  if (Array.isArray(value)) return `[${value.map(compact).join(",")}]`;
  if (!(value instanceof Map)) return JSON.stringify(value);
  const member = ([key, item]) => `${JSON.stringify(key)}:${compact(item)}`;
  return `{${Array.from(value, member).join(",")}}`;
}

function showSummaryLine({ path, kind, text }, isOfWhole, requestId) {
  const place = !isOfWhole && el("code.quiet", showLine(path, requestId));
  const words = showLine(text, requestId);
  const forms = {
    shape: () => el("strong", words),
    sha256: () => el("span.quiet", "SHA-256 ", el("code", text)),
    value: () => el("code.value", words),
    start: () => el("code.value", words, "…"),
    gap: () => el("span.gap", `${text} not shown`),
    end: () => el("code.value", "…", words),
  };
  return el("li", place, el("div", forms[kind]()));
}

function showSummary({ argument, lines }, value, requestId) {
  const whole = el("div");
  const show = el("button.more", { type: "button" }, "Show the value itself");
  show.addEventListener("click", () => {
    fill(whole, showValue(value, requestId));
    whole.tabIndex = -1;
    whole.focus({ preventScroll: true });
    show.remove();
  });
  const onclick = () => saveAs(`${argument}.json`, compact(value));
  return el("div.summary",
    el("ul", lines.map((line) => showSummaryLine(line, line.path === lines[0].path, requestId))),
    whole,
    el("div.choices", show, el("button.small", { type: "button", onclick }, "Save all of it")));
}

// Only the service's own list says that a value is a file.
function fileOf(value, files) {
  const isIt = ({ name, sha256 }) => value.get("$file") === name && value.get("sha256") === sha256;
  return value instanceof Map && value.size === 3 && value.has("bytes") && files.find(isIt);
}

const showFile = ({ name, bytes, sha256 }) =>
  el("div.summary",
    el("div", el("strong", "the file "), el("code.value", showLine(name)), `, ${size(bytes)}`),
    el("span.quiet", "SHA-256 ", el("code", sha256)));

// Gives a function that shows an argument of `call`: the request, or one call of its plan.
export function argumentViewer({ summaries = [] }, { files = [], request_id: id }) {
  const byName = new Map(summaries.map((summary) => [summary.argument, summary]));
  return (value, name) => {
    if (byName.has(name)) return showSummary(byName.get(name), value, id);
    const file = fileOf(value, files);
    return file ? showFile(file) : showValue(value, id);
  };
}

export function describeFiles({ files = [], request_id: id }) {
  return files.length > 0 && section("Files", longList(el("ul.files"), files, "file", (file) => {
    const place = el("div.picture");
    const fail = (error) => fill(place, el("p.problem", `It cannot be fetched: ${error.message}.`));
    const onclick = () => getBytes(`approvals/${id}/files/${file.sha256}`)
      .then((bytes) => saveAs(file.name, bytes), fail);
    return el("li",
      el("code", showLine(file.name)),
      el("span.quiet", size(file.bytes)),
      el("button.small", { type: "button", "aria-label": `Save ${file.name}`, onclick }, "Save"),
      place);
  }));
}
