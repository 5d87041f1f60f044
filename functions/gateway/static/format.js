// Numbers, times and states in words.

import { session } from "./api.js";

export const STATUSES = {
  INIT: "Waiting",
  PROGRESS: "Running",
  SUCCESS: "Succeeded",
  FAILURE: "Failed",
  CANCELLED: "Cancelled",
  SKIPPED: "Skipped",
};

const HOUR = 3_600_000;
/** How far back a page can look, in milliseconds. */
export const SPANS = new Map(Object.entries({ hour: HOUR, day: 24 * HOUR, week: 168 * HOUR }));

const NUMBER = new Intl.NumberFormat(undefined, { maximumFractionDigits: 5 });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function number(value) {
  return NUMBER.format(value);
}

export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** As "3 / 10". */
export function ended({ total, open }) {
  return `${number(total - open)} / ${number(total)}`;
}

/** "max_attempts" as "Max attempts". */
export function spelled(name) {
  return name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/** Of a step or a task. One that runs a nested graph has no type. */
export function typeName(it) {
  if (it.machine) return "state machine";
  return (it.type ?? "graph") + (it.loop ? ", in rounds" : "");
}

/** Whether a step has a task for each of its items or rounds. */
export function hasMany(step) {
  return step.batch || step.loop;
}

/** How a step or a task is shown, as [look, words]. Neither kind of passing over is a failure. */
export function stateOf({ status, passed_over: isPassedOver, kept }) {
  if (isPassedOver)
    return status === "FAILURE" ? ["OPTIONAL", "Failed, optional"] : ["UNTAKEN", "Not taken"];
  return kept && status === "SUCCESS" ? ["KEPT", "Kept"] : [status, STATUSES[status]];
}

export function undoName({ status }) {
  return (
    { SUCCESS: "Undone", FAILURE: "Undo failed", CANCELLED: "Undo stopped" }[status] ?? "Undoing"
  );
}

/** As `stateOf`, for an undo. */
export function undoState(undo) {
  return [["FAILURE", "CANCELLED"].includes(undo.status) ? undo.status : "UNDONE", undoName(undo)];
}

export function jobName(job) {
  if (job.undoes) return job.name ? `Undo of ${job.name}` : "Undo";
  // The children of one batch or loop share a name. Their index ends their task's id.
  const index = job.parent?.task_id.split("-")[3];
  if (job.name && index) return `${job.name} #${index}`;
  return job.name || job.workflow || job.type || `Job of ${count(job.counts.total, "task")}`;
}

/** Of a schedule or a workflow. Names are each namespace's own. */
export function fullName({ name, namespace }) {
  return namespace && !session.status.namespace ? `${name} in ${namespace}` : name;
}

export function duration(ms) {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 9950) return `${Number((ms / 1000).toFixed(1))} s`;
  const seconds = Math.round(ms / 1000);
  const units = [
    [Math.floor(seconds / 86_400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "min"],
    [seconds % 60, "s"],
  ];
  const first = units.findIndex(([amount]) => amount);
  const largest = units.slice(first, first + 2).filter(([amount]) => amount);
  return largest.flat().join(" ");
}

/** From one time to another, or to now. */
export function elapsed(from, to) {
  return duration((to ? Date.parse(to) : Date.now()) - Date.parse(from));
}

export function relative(time) {
  const ms = Date.parse(time) - Date.now();
  if (Math.abs(ms) < 2000) return "just now";
  const amount = duration(Math.round(Math.abs(ms) / 1000) * 1000);
  return ms > 0 ? `in ${amount}` : `${amount.split(" ", 2).join(" ")} ago`;
}

export function moment(time) {
  return MOMENT.format(new Date(time));
}
