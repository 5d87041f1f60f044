// The first thing on a job's page: why it is not done, or why it failed.

import { isFinal } from "./api.js";
import { h } from "./dom.js";
import { count, elapsed, hasMany, number } from "./format.js";
import { datedDeed } from "./history.js";
import { awsJob } from "./outside.js";
import * as ui from "./parts.js";
import { current, here, link } from "./route.js";
import { waitReason } from "./waits.js";

const MOST_NAMED = 5;

/** On the job's own page, a task opens over the filters that are in force. */
function address(jobId, changes) {
  return current().id === jobId ? here(changes) : link(`jobs/${jobId}`, changes);
}

export function stepLink(jobId, step, task) {
  const status = step.status === "FAILURE" ? step.status : null;
  const changes =
    task || !hasMany(step)
      ? { task: task?.id ?? step.task_id }
      : { step: step.name, status, cursor: null, task: null };
  const own = { step: step.name, index: task?.index ?? null };
  const name = ui.taskName(step.machine && task ? { step: task.step, index: null } : own);
  return h("a", { href: address(jobId, changes) }, name);
}

function names(trail) {
  return trail.map(({ jobId, step, task }, at) => [at > 0 && " › ", stepLink(jobId, step, task)]);
}

function holdUp(trail, job) {
  const { step, task } = trail.at(-1);
  const running = task?.started_at && !isFinal(task) && `has run for ${elapsed(task.started_at)}`;
  const state = task?.waiting_for
    ? ["because ", waitReason(task, job)]
    : ["which ", running || "is under way"];
  const isHeld = task?.waiting_for && task.waiting_for !== "start";
  const left = step.batch && step.counts.open > 1 && ` ${number(step.counts.open)} items are open.`;
  return h(
    "li",
    h("p", isHeld ? "Held up by " : "Waiting on ", names(trail), ", ", state, ".", left),
    task && awsJob(task) && h("p", "Its job on AWS is ", awsJob(task)),
    task?.error && ui.error(task.error),
  );
}

function failure(trail) {
  const { step, task } = trail.at(-1);
  const batch = trail.find((it) => it.step.batch && it.step.counts.failed > 1);
  const filters = batch && { step: batch.step.name, status: "FAILURE", cursor: null, task: null };
  const all = batch && `All ${number(batch.step.counts.failed)} failed items`;
  return h(
    "li",
    h(
      "p",
      ["Failed at ", names(trail)],
      task?.attempt > 1 ? `, after ${count(task.attempt, "attempt")}. ` : ". ",
      batch && h("a", { href: address(batch.jobId, filters) }, all),
    ),
    ui.error(task?.error ?? step.error),
  );
}

function listed(kind, { trails, others }, entry) {
  const more = others > 0 && h("li.faint", `And ${count(others, "more step")}.`);
  return trails.length > 0 && ui.notice(kind, h("ul", trails.map(entry), more));
}

function undoing({ undo }) {
  const sentence = {
    SUCCESS: "What it had done was undone.",
    FAILURE: "An undo failed, so some of what it did still stands.",
    CANCELLED: "Its undos were stopped, so some of what it did may still stand.",
  }[undo.status];
  return ui.notice(
    { SUCCESS: "plain", FAILURE: "error", CANCELLED: "warning" }[undo.status] ?? "info",
    sentence ?? "It stays open while what it did is undone.",
    [" ", h("a", { href: link(`jobs/${undo.job_id}`) }, "See the undos")],
    undo.status === "FAILURE" && ui.error(undo.error),
  );
}

function tolerated({ counts }) {
  const href = here({ status: "FAILURE", step: null, cursor: null, task: null });
  const failed = h("a", { href }, count(counts.failed, "failed task"));
  return ui.notice("plain", "It succeeded despite ", failed, ", tolerated, optional or caught.");
}

/** A child's history is empty: it is its top-level job that was acted on. */
function lastAct({ history }, action) {
  const act = history.findLast((it) => it.action === action);
  return act && h("p", datedDeed(act));
}

function paused(job) {
  const who = lastAct(job, "pause") ?? h("p", "Its top-level job is paused.");
  return ui.notice("warning", who, h("p", "No task begins until it is resumed."));
}

function stopped(job) {
  if (job.replaced_by) {
    const why = ["It was replaced by ", ui.jobLink(job.replaced_by), ", a newer job with its key "];
    return ui.notice("plain", why, h("code", job.debounce_key), ".");
  }
  const why =
    (job.cancel_requested && lastAct(job, "cancel")) || (job.error && ui.error(job.error));
  return why && ui.notice(job.cancel_requested ? "plain" : "error", why);
}

function retried(job) {
  const isOwn = job.mended_by === job.retried_as;
  const later = job.mended_by && [" Its later retry ", ui.jobLink(job.mended_by), " mended it."];
  const end = isOwn ? ", which mended it." : [".", later];
  return ui.notice("plain", "It was retried as ", ui.jobLink(job.retried_as), end);
}

/** What a retry runs again. */
function retrying(job, steps) {
  const again = steps.filter((step) => !step.kept);
  const named = again.slice(0, MOST_NAMED).map((it, at) => [at > 0 && ", ", h("bdi", it.name)]);
  const more = again.length > MOST_NAMED && ` and ${number(again.length - MOST_NAMED)} more`;
  const href = here({ kept: false, status: null, step: null, cursor: null, task: null });
  return ui.notice(
    "plain",
    ["This retry ", isFinal(job) ? "ran " : "runs ", again.length ? [named, more] : "no step"],
    ` again, and kept ${count(steps.length - again.length, "step")}. `,
    (steps.length > 1 || hasMany(steps[0])) &&
      h("a", { href }, "Show only the tasks that ran again"),
  );
}

export const STOPPING = "It ends once the work that had begun has stopped.";
export const NOT_UNDONE = "Its undos were skipped, so what was done may still stand.";

/** A cancelled job stays open while a task with an undo or a lock runs, or stops its outside work. */
export function isStopping(job) {
  return job.cancel_requested && !isFinal(job) && !job.undo;
}

/** `found` is what `Tracer.explain` gave, or null to name no step. */
export function cause(job, steps, found) {
  // Such an error ends every open step, and none of them is to blame.
  const isStopped = job.cancel_requested || job.error?.code === "expired";
  const isOwn = isStopped || (job.status === "FAILURE" && found?.failed.trails.length === 0);
  return h(
    "section.cause",
    { "aria-label": "Why" },
    job.paused && paused(job),
    isOwn && stopped(job),
    isStopping(job) && ui.notice("info", STOPPING),
    found && listed("error", found.failed, failure),
    found && listed("info", found.holding, (trail) => holdUp(trail, job)),
    job.undo && undoing(job),
    job.skips_undo && !job.undo && ui.notice("warning", NOT_UNDONE),
    job.retry_of && !job.undoes && steps.length > 0 && retrying(job, steps),
    job.status === "SUCCESS" && job.counts.failed > 0 && tolerated(job),
    job.retried_as && retried(job),
  );
}
