// JSON that survives the trip. JSON.parse() would round 9007199254740993, turn 890.0 into 890 and
// move keys that look like numbers, so here an object is a Map and a number keeps its spelling.

export class Numeral {
  constructor(text) {
    this.text = text;
  }
}

const MAX_DEPTH = 256;
const SPACE = /[ \t\r\n]*/y;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const WORD = /true|false|null/y;
const QUOTE_OR_ESCAPE = /["\\]/g;

class Parser {
  constructor(text) {
    this.text = text;
    this.at = 0;
  }

  fail(wanted) {
    throw new SyntaxError(`expected ${wanted} at character ${this.at + 1}`);
  }

  match(pattern) {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text);
    if (found) this.at = pattern.lastIndex;
    return found?.[0];
  }

  take(character) {
    this.match(SPACE);
    const found = this.text[this.at] === character;
    if (found) this.at++;
    return found;
  }

  // After its opening quote. One pattern for a whole string would overflow on a long one.
  string() {
    const start = this.at - 1;
    for (let found; (found = this.match(QUOTE_OR_ESCAPE)) !== '"'; this.at++)
      if (!found) this.fail("a closing quote");
    try {
      return JSON.parse(this.text.slice(start, this.at));
    } catch {
      return this.fail("\\n for a line break and \\\\ for a backslash in the text that ends");
    }
  }

  items(closing, readOne) {
    if (this.take(closing)) return;
    do readOne();
    while (this.take(","));
    if (!this.take(closing)) this.fail(`a comma or ${closing}`);
  }

  object(depth) {
    const members = new Map();
    this.items("}", () => {
      const key = this.take('"') ? this.string() : this.fail("a name in double quotes");
      if (members.has(key)) this.fail("no name twice");
      members.set(key, this.take(":") ? this.value(depth) : this.fail("a colon"));
    });
    return members;
  }

  array(depth) {
    const items = [];
    this.items("]", () => items.push(this.value(depth)));
    return items;
  }

  value(depth) {
    if (depth > MAX_DEPTH) this.fail("less nesting");
    if (this.take("{")) return this.object(depth + 1);
    if (this.take("[")) return this.array(depth + 1);
    if (this.take('"')) return this.string();
    const number = this.match(NUMBER);
    if (number) return new Numeral(number);
    return JSON.parse(this.match(WORD) ?? this.fail("a number, or text in double quotes,"));
  }
}

export function parse(text) {
  const parser = new Parser(text);
  const value = parser.value(0);
  parser.match(SPACE);
  return parser.at === text.length ? value : parser.fail("the end");
}

// On one line, unless `margin` is given. `quote` spells each string.
export function print(value, margin = null, quote = JSON.stringify) {
  if (value instanceof Numeral) return value.text;
  if (typeof value === "string") return quote(value);
  if (value === null || typeof value !== "object") return String(value);

  const inner = margin === null ? null : `${margin}  `;
  const isMap = value instanceof Map;
  const parts = isMap
    ? Array.from(value, ([key, member]) => `${quote(key)}: ${print(member, inner, quote)}`)
    : value.map((item) => print(item, inner, quote));
  const body =
    inner === null || parts.length === 0
      ? parts.join(", ")
      : `\n${inner}${parts.join(`,\n${inner}`)}\n${margin}`;
  return isMap ? `{${body}}` : `[${body}]`;
}

const KEPT_EXACT = new Set(["arguments", "requested_arguments", "context", "value", "sums"]);

function relax(value) {
  if (value instanceof Numeral) return Number(value.text);
  if (Array.isArray(value)) return value.map(relax);
  if (!(value instanceof Map)) return value;
  return Object.fromEntries(
    Array.from(value, ([key, member]) => [key, KEPT_EXACT.has(key) ? member : relax(member)]),
  );
}

// A document of the service: ordinary objects, but exact where it holds a program's values.
export const readDocument = (text) => relax(parse(text));
