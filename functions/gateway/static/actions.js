// What can be done to a job, on its page or to many at once.

import { isFinal, path, write } from "./api.js";
import { act } from "./dialogs.js";
import { h } from "./dom.js";
import { jobName, STATUSES } from "./format.js";
import { field, form, reasonField, select } from "./forms.js";
import { button } from "./parts.js";
import { link } from "./route.js";

const UNDO = { "": "Run them", skip: "Skip them, and stop any under way" };

function isOver(job) {
  return isFinal(job) || job.cancel_requested;
}

function tooLate(job, done) {
  const ending = job.cancel_requested ? "been cancelled" : STATUSES[job.status].toLowerCase();
  return { said: `had already ${ending}, so nothing was ${done}` };
}

/**
 * Each has its route's last word as its name. `suits(job)` is whether to offer it, `fields()` are
 * its own, and `body(values)` is what they send. `outcome(reply)` is `{isDone, said, warnings, next}`.
 */
export const ACTIONS = {
  pause: {
    verb: "Pause",
    symbol: "pause",
    about: "No more tasks begin, in children too. Those under way go on, and so does the deadline.",
    suits: (job) => !isOver(job) && !job.paused,
    outcome: ({ value: job }) =>
      isOver(job) ? tooLate(job, "paused") : { isDone: true, said: "is paused" },
  },
  resume: {
    verb: "Resume",
    symbol: "play",
    about: "Its tasks may begin again.",
    suits: (job) => job.paused,
    outcome: ({ value: job }) =>
      isOver(job) ? tooLate(job, "resumed") : { isDone: true, said: "is resumed" },
  },
  cancel: {
    verb: "Cancel",
    symbol: "CANCELLED",
    kind: "danger",
    about: "Open tasks end as cancelled, in children too. Code that is running is not stopped.",
    suits: (job) => !isFinal(job),
    fields: () => field("If steps have undos", select("undo", UNDO)),
    body: ({ undo }) => (undo ? { undo: false } : {}),
    outcome: ({ value: job }) =>
      job.cancel_requested || !isFinal(job)
        ? { isDone: true, said: "is cancelled" }
        : tooLate(job, "cancelled"),
  },
  retry: {
    verb: "Retry",
    symbol: "retry",
    about:
      "A new job reruns each task that did not succeed or was undone, and every step after one. " +
      "The rest keep their results.",
    suits: (job) => job.can_retry,
    body: ({ from }) => (from ? { from: [from] } : {}),
    outcome: ({ value, isNew }) => ({
      isDone: isNew,
      said: isNew ? "is retried as a new job" : "had already been retried, so nothing new was made",
      warnings: isNew ? value.warnings : [],
      next: link(`jobs/${value.id}`),
    }),
  },
};

function isTopLevel(job) {
  return !job.parent && !job.undoes;
}

/** A job has one retry. */
export function mayRerun(job) {
  return isTopLevel(job) && isFinal(job) && !job.retried_as && !job.replaced_by;
}

export function suits(name, job) {
  return isTopLevel(job) && ACTIONS[name].suits(job);
}

/** `how` is `send` or `write`. */
export async function perform(how, name, job, values) {
  const action = ACTIONS[name];
  const body = JSON.stringify({ ...action.body?.(values), reason: values.reason || undefined });
  return action.outcome(await how("POST", path`jobs/${job.id}/${name}`, body));
}

function confirm(name, job, { verb, kind, about, fields, subject = name } = ACTIONS[name]) {
  form({
    title: `${verb} “${jobName(job)}”?`,
    subject: `${subject} ${job.id}`,
    content: [h("p", "Job ", h("code", job.id), ". ", about), fields?.(), reasonField()],
    verb: `${verb} job`,
    kind,
    async submit(values) {
      const outcome = await perform(write, name, job, values);
      return { ...outcome, said: `“${jobName(job)}” ${outcome.said}.` };
    },
  });
}

/** A retry that also reruns one of the steps with these names, and all after it. */
export function rerunButton(label, job, names) {
  const rerun = {
    verb: "Rerun",
    about:
      "A new job reruns this step, every step after it, and whatever did not succeed. " +
      "What had succeeded gets new idempotency keys, so its effects happen again.",
    fields: () => field("From the step", select("from", new Map(names.map((it) => [it, it])))),
    subject: `rerun ${label}`,
  };
  return button(label, () => confirm("retry", job, rerun), { scope: "write" });
}

export function actions(job, steps) {
  const offer = ([name, { verb, symbol }]) =>
    suits(name, job) && button(verb, () => confirm(name, job), { scope: "write", symbol });
  const names = mayRerun(job) ? steps.map((step) => step.name) : [];
  return [
    Object.entries(ACTIONS).map(offer),
    names.length > 0 && rerunButton("Rerun from…", job, names),
  ];
}

/** Of a type or a schedule, which one click pauses or resumes by `setPaused(isPaused)`. */
export function pauseButton(name, isPaused, setPaused, rights = { scope: "admin" }) {
  const { verb, symbol } = isPaused ? ACTIONS.resume : ACTIONS.pause;
  const flip = () => act(() => setPaused(!isPaused), `${verb}d ${name}.`);
  return button(verb, flip, { ...rights, symbol });
}
