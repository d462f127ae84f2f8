// Shows values, programs and output. Whatever is cut short has a button of the class `more`, which
// says how much is missing.

import { add, el, escapeMark, weave } from "./dom.js";
import { print } from "./json.js";
import { count } from "./words.js";

const VALUE = { characters: 400, lines: 14 };
const BLOCK = { characters: 6000, lines: 60 };
const STEP = { characters: 20000, lines: 2000 };
const FIRST_ITEMS = 100;
const ITEM_STEP = 500;
const LONGEST_MASK = 300;

// Where a piece that starts at `from` ends: never inside a character or a mask.
function endOfPiece(text, from, { characters, lines }) {
  const piece = text.slice(from, from + characters).split("\n", lines).join("\n");
  const end = from + piece.length;
  const mask = piece.lastIndexOf("[");
  const isMask = mask >= 0 && text.startsWith("[redacted:", from + mask);
  const maskEnd = isMask ? text.indexOf("]", from + mask) + 1 : 0;
  if (maskEnd > end && maskEnd - end < LONGEST_MASK) return maskEnd;
  return text.codePointAt(end - 1) > 0xffff ? end + 1 : end;
}

// `extend(from, isFirst)` adds a piece to `box`, and returns how many of `total` are then shown.
function inPieces(box, total, unit, extend) {
  let shown = extend(0, true);
  if (shown >= total) return box;
  const label = () => `Show more: ${count(total - shown, unit)} hidden`;
  const button = el("button.more", { type: "button" }, label());
  button.addEventListener("click", () => {
    shown = extend(shown, false);
    button.textContent = label();
    if (shown < total) return;
    box.tabIndex = -1;
    box.focus({ preventScroll: true });
    button.remove();
  });
  return [box, button];
}

function longText(box, text, limit, draw) {
  return inPieces(box, text.length, "character", (from, isFirst) => {
    const end = endOfPiece(text, from, isFirst ? limit : STEP);
    add(box, draw(text.slice(from, end), end === text.length));
    return end;
  });
}

export function longList(box, items, unit, draw, body = box) {
  return inPieces(box, items.length, unit, (from, isFirst) => {
    const piece = items.slice(from, from + (isFirst ? FIRST_ITEMS : ITEM_STEP));
    add(body, piece.map((item, i) => draw(item, from + i)));
    return from + piece.length;
  });
}

function maskMark(mask) {
  const secret = mask.slice(1, -1).split(":").slice(3).join(":");
  return el("span.mask", secret ? `masked secret ${secret}` : "masked");
}

// A real mask holds the id of its request, which the program cannot know.
function withMasks(text, requestId, plain = String) {
  if (!requestId) return plain(text);
  return weave(text, new RegExp(`(\\[redacted:${requestId}:[^\\]]+\\])`), plain, maskMark);
}

function showString(text, requestId) {
  const mark = (found) => (found === "\n" ? [escapeMark(found), "\n"] : escapeMark(found));
  const plain = (part) => weave(part, /([\n\t])/, String, mark);
  const quote = () => el("span.quote", '"');
  const draw = (piece, isLast) => [withMasks(piece, requestId, plain), isLast && quote()];
  return longText(el("code.value.string", quote()), text, VALUE, draw);
}

export function showValue(value, requestId) {
  if (typeof value === "string") return showString(value, requestId);
  const line = print(value);
  const text = line.length <= 60 ? line : print(value, "");
  return longText(el("code.value"), text, VALUE, (piece) => withMasks(piece, requestId));
}

// A name or a sentence, which may not start a line of its own.
export function showLine(text, requestId) {
  const plain = (part) => weave(part, /([\n\t])/, String, escapeMark);
  return longText(el("span.line"), text, VALUE, (piece) => withMasks(piece, requestId, plain));
}

export function showArguments(values, requestId, show = (value) => showValue(value, requestId)) {
  if (!(values instanceof Map)) return showValue(values ?? null, requestId);
  if (values.size === 0) return el("p.quiet", "No arguments");
  return longList(el("dl.arguments"), [...values], "argument", ([name, value]) =>
    el("div", el("dt", showLine(name, requestId)), el("dd", show(value, name))),
  );
}

export const showLabels = (labels = []) => labels.length > 0 && showLine(labels.join(", "));

export function showOutput(text) {
  return longText(el("pre.block"), text, BLOCK, String);
}

// The numbers tell a line that wrapped from a new one.
export function showProgram(text, requestId, markedLine = 0) {
  const box = el("ol.block.program", el("li"));
  const draw = (piece) => {
    piece.split("\n").forEach((line, i) => {
      add(i ? box.appendChild(el("li")) : box.lastChild, withMasks(line, requestId));
    });
    box.children[markedLine - 1]?.setAttribute("aria-current", "true");
  };
  return longText(box, text.replaceAll("\r\n", "\n").replace(/\n$/, ""), BLOCK, draw);
}

// The middle of a pane, which the keyboard too must be able to scroll.
export const scroller = (body) =>
  el("div.scroll", { tabindex: 0, role: "region", "aria-label": "Details" }, body);

export const section = (title, ...body) => el("section", el("h3", title), body);

// Pairs of a label and what to show. Those with nothing to show are left out.
export function facts(...pairs) {
  const shown = pairs.filter(([, value]) => value);
  return el("dl.facts", shown.map(([label, value]) => el("div", el("dt", label), el("dd", value))));
}
