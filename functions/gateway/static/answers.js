// Answering a task that waits for a person or a callback.

import { path, read, write } from "./api.js";
import { h } from "./dom.js";
import { editor, field, form, input } from "./forms.js";
import { datedDeed } from "./history.js";
import { checked, members, withMember } from "./json.js";
import { button, outcome } from "./parts.js";

const LONGEST_QUESTION = 300;

/** What an approval asks: its input if that is text, or its input's `question`, or else its JSON. */
export function questionOf(inputText = "null") {
  const text = (inputText.startsWith("{") && members(inputText).get("question")) || inputText;
  const question = text.startsWith('"') ? JSON.parse(text) : text === "null" ? "" : text;
  return question.length > LONGEST_QUESTION ? `${question.slice(0, LONGEST_QUESTION)}…` : question;
}

/** The API says only that it is too late. The task's history says who was first. */
async function explainLoss({ id }, problem) {
  const task = problem.status === 409 ? await read(path`tasks/${id}`).catch(() => null) : null;
  const act = task?.history.at(-1);
  if (act) {
    const first = h("p", datedDeed(act), " ", outcome(task));
    problem.content = [h("p", "Your answer was not taken, as another came first."), first];
  }
  throw problem;
}

function answer(task, question, { verb, kind, fields, body }) {
  const name = task.index === null ? task.step : `${task.step} #${task.index}`;
  form({
    title: `${verb} ${name}`,
    subject: `${verb} ${task.id}`,
    content: [h("p", "Of job ", h("code", task.job_id)), question && h("bdi", question), fields],
    verb,
    kind,
    async submit(values) {
      await write("POST", path`tasks/${task.id}/resolve`, body(values)).catch((it) =>
        explainLoss(task, it),
      );
      return { said: `Answered ${name}.` };
    },
  });
}

function resultField(text) {
  return field("Result", editor("result", text, 5), "Any JSON. Later steps receive it.");
}

function withResult({ result }) {
  return withMember({}, "result", checked(result, "The result"));
}

function approval() {
  const hint = 'Optional. Later steps receive {"approved": true, "note": …}.';
  return {
    verb: "Approve",
    fields: [
      field("Note", input("note"), hint),
      h("details", h("summary", "Give a result of your own instead"), resultField("")),
    ],
    body({ note, result }) {
      if (note && result.trim()) throw new Error("Give a note or a result of your own, not both.");
      if (result.trim()) return withResult({ result });
      return JSON.stringify({ result: { approved: true, note: note || undefined } });
    },
  };
}

function refusal(verb) {
  return {
    verb,
    kind: "danger",
    fields: field("Reason", input("error", "", { required: true }), "It is not retried."),
    body: ({ error }) => JSON.stringify({ error }),
  };
}

export function answers(task, inputText) {
  const isApproval = task.type === "approval";
  const resolution = () => ({ verb: "Resolve", fields: resultField("null"), body: withResult });
  const [yes, no] = isApproval ? ["Approve", "Reject"] : ["Resolve", "Fail"];
  const open = (how) => answer(task, isApproval && questionOf(inputText), how);
  const succeed = () => open(isApproval ? approval() : resolution());
  return h(
    "div.actions",
    button(yes, succeed, { scope: "write", kind: "primary" }),
    button(no, () => open(refusal(no)), { scope: "write" }),
  );
}
