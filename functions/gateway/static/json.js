// Users' JSON, handled as text. JSON.parse would round big integers, turn 1.0 into 1 and reorder
// keys that look like numbers.

function* tokens(text) {
  const next = /["{}[\],:]|[^\s"{}[\],:]+/g;
  for (let match; (match = next.exec(text)); ) {
    if (match[0] === '"') {
      let at = next.lastIndex;
      while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
      next.lastIndex = at + 1;
    }
    yield [text.slice(match.index, next.lastIndex), match.index];
  }
}

const opens = (token) => token === "{" || token === "[";
const closes = (token) => token === "}" || token === "]";

/** The text of each member of an object by its name, or of a list by its index. */
export function members(text) {
  const found = new Map();
  let [depth, start, name] = [0, 0, null];
  for (const [token, at] of tokens(text)) {
    if (depth === 1 && (token === ":" || token === "," || closes(token))) {
      const piece = text.slice(start, at).trim();
      if (token === ":") name = JSON.parse(piece);
      else if (piece) found.set(name ?? found.size, piece);
      start = at + 1;
    }
    if (opens(token) && depth++ === 0) start = at + 1;
    if (closes(token)) depth--;
  }
  return found;
}

/** The text of a page of a list, as `{entries, cursor}`. `parse` gets the text of each entry. */
export function parsePage(text, name, parse) {
  const page = members(text);
  const entries = [...members(page.get(name)).values()].map(parse);
  return { entries, cursor: JSON.parse(page.get("cursor") ?? "null") };
}

/** The text laid out for reading, as pieces of [kind, text]. */
export function* indented(text) {
  let [depth, last] = [0, null];
  const stack = [];
  for (const [token] of tokens(text)) {
    if (closes(token)) depth--;
    if (opens(last) !== closes(token) || last === ",") yield [null, `\n${"  ".repeat(depth)}`];
    const isName = stack.at(-1) === "{" && (last === "{" || last === ",") && token[0] === '"';
    yield [isName ? "name" : kindOf(token), token === ":" ? ": " : token];
    if (opens(token)) depth = stack.push(token);
    if (closes(token)) stack.pop();
    last = token;
  }
}

function kindOf(token) {
  if (token[0] === '"') return "string";
  return /^[-\w]/.test(token) ? "literal" : null;
}

export function pretty(text) {
  return Array.from(indented(text), ([, piece]) => piece).join("");
}

/** An object's text from `fields`, and one more member whose value is JSON text already. */
export function withMember(fields, name, text) {
  const others = JSON.stringify(fields).slice(1, -1);
  return `{${others}${others && ","}${JSON.stringify(name)}:${text}}`;
}

/** No JSON starts with a comment, a dash and a space, or a name and a colon. */
export function refuseYaml(text) {
  if (/^\s*(#|---|- |[\w-]+:(\s|$))/.test(text)) {
    throw new Error(
      "This is YAML, and the dashboard takes only JSON. The command line takes both.",
    );
  }
}

/** Throws unless `text` is one whole JSON value, which makes it safe to place inside another. */
export function checked(text, label) {
  refuseYaml(text);
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`${label} is not JSON: ${error.message}.`);
  }
  return text;
}
