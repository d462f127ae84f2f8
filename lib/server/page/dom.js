// Builds elements. Every string becomes text, with what cannot be seen spelt out, so no caller has
// to know which strings are a program's.

// Controls, whatever is blank or draws nothing, and marks stacked high enough to cover a neighbour.
const UNSEEN = new RegExp(
  String.raw`((?![ \t\n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]` +
    String.raw`|(?<=\p{M}{3})\p{M})`,
  "gu",
);
// Such letters would pull the digits and punctuation around them into another order.
const RIGHT_TO_LEFT =
  String.raw`[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]`;
const RIGHT_TO_LEFT_WORDS = new RegExp(`(${RIGHT_TO_LEFT}+(?: ${RIGHT_TO_LEFT}+)*)`, "u");
const SHORT_ESCAPES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

// As JSON spells it.
function escapeOf(character) {
  const unit = (half) => `\\u${half.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return SHORT_ESCAPES[character] ?? character.split("").map(unit).join("");
}

// Like split() with one group: `plain` gets the text between the matches, and `found` the matches.
export function weave(text, pattern, plain, found) {
  return text.split(pattern).flatMap((part, i) => (i % 2 ? found(part) : part ? plain(part) : []));
}

function leaf(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Marked, so that it differs from a backslash that the program wrote.
export const escapeMark = (character) => leaf("span", escapeOf(character), "escape");

function visible(text) {
  const isolate = (part) => weave(part, RIGHT_TO_LEFT_WORDS, String, (words) => leaf("bdi", words));
  return weave(text, UNSEEN, isolate, escapeMark);
}

// For a form field, which cannot hold marks: a JSON string with nothing unseen in it.
export const quoteVisibly = (text) => JSON.stringify(text).replace(UNSEEN, escapeOf);

// Children may be nested in arrays. Those that are null, undefined or false are left out.
export function add(parent, ...children) {
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) parent.append(child);
    else if (child || child === 0) visible(String(child)).forEach((part) => parent.append(part));
  }
  return parent;
}

export function fill(parent, ...children) {
  parent.replaceChildren();
  return add(parent, children);
}

// el("a.row.new", {href, onclick}, ...children). The attributes are optional.
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  return add(element, children);
}

export const byId = (id) => document.getElementById(id);
