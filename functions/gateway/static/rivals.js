// Saving a record that others may be editing too, so that nobody's change is undone unseen.

import { h } from "./dom.js";
import { spelled } from "./format.js";
import { datedDeed } from "./history.js";

const TRIES = 3;

/** Another has changed a field that this form changes. The form shows `content`. */
class Clash extends Error {
  constructor(record, theirs, names) {
    super(`Nothing was saved, as someone else has changed ${listed(names)}.`);
    const act = record.history.findLast((it) => ["create", "change"].includes(it.action));
    const now = (name) => [
      h("p", `${spelled(name)} is now:`),
      h("pre.code", { tabindex: 0 }, theirs[name] || "The default"),
    ];
    this.content = [
      h("p", this.message, " Save again to put yours in its place."),
      act && h("p", datedDeed(act)),
      names.map(now),
    ];
  }
}

function listed(names) {
  return names.map((name) => name.replaceAll("_", " ")).join(", ");
}

/**
 * A form's `submit`. `read()` gives the record as it is now, and `fields(record)` the form's fields
 * for it. `save(record, values, changes)` must send that record's `etag` as If-Match.
 */
export function saveOver({ read, fields, save }) {
  return async (values, { changes, seen }) => {
    for (let tries = 1; ; tries++) {
      const record = await read();
      const theirs = Object.fromEntries(new FormData(h("form", fields(record))));
      const moved = Object.keys(theirs).filter((name) => theirs[name] !== seen.values[name]);
      const clashing = moved.filter((name) => name in changes && changes[name] !== theirs[name]);
      if (clashing.length) {
        seen.note(Object.fromEntries(clashing.map((name) => [name, theirs[name]])));
        throw new Clash(record, theirs, clashing);
      }
      try {
        const said = await save(record, values, changes);
        const kept = moved.filter((name) => !(name in changes));
        const warning = `Someone else has meanwhile changed ${listed(kept)}. That was kept.`;
        return { said, warnings: kept.length ? [warning] : [] };
      } catch (problem) {
        if (problem.status !== 412 || tries === TRIES) throw problem;
      }
    }
  };
}
