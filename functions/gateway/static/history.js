// Who did what to a job, a task, a type or a schedule.

import { h } from "./dom.js";
import { spelled } from "./format.js";
import { ago, at } from "./parts.js";

const DONE = {
  submit: "Submitted",
  cancel: "Cancelled",
  pause: "Paused",
  resume: "Resumed",
  retry: "Retried",
  answer: "Answered",
  create: "Created",
  change: "Changed",
  backfill: "Backfilled",
};

function changed([name, value]) {
  const shown = typeof value === "string" ? value : JSON.stringify(value);
  return h("code", `${name}: ${value === null ? "default" : shown}`);
}

/** As "Paused by ops: The partner is down". */
function deed({ action, by, reason }) {
  return [
    h("b", DONE[action] ?? spelled(action)),
    by && [" by ", h("bdi", by)],
    reason && [": ", h("bdi", reason)],
  ];
}

/** As "Paused by ops: The partner is down (3 min ago)". */
export function datedDeed(act) {
  return [deed(act), " (", ago(act.at), ")"];
}

export function historyList(acts) {
  const entry = (act) =>
    h("li", at(act.at), h("p", deed(act), Object.entries(act.changes ?? {}).map(changed)));
  return h("ol.history", { "aria-label": "History" }, acts.map(entry));
}
