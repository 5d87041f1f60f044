// Submitting a job. The document goes exactly as it was typed.

import { write } from "./api.js";
import { editor, field, form } from "./dialogs.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { button } from "./parts.js";
import { go, link } from "./route.js";

export const EXAMPLES = {
  Task: `{
  "type": "echo",
  "input": {"hello": "world"}
}`,
  Batch: `{
  "type": "echo",
  "items": [{"n": 1}, {"n": 2}, {"n": 3}]
}`,
  Graph: `{
  "name": "My first graph",
  "steps": {
    "list": {"type": "echo", "input": ["a", "b", "c"]},
    "each": {"type": "echo", "items_from": "list"},
    "review": {"type": "approval", "after": ["list"], "input": "OK?"},
    "finish": {"type": "echo", "after": ["each", "review"]}
  }
}`,
};

/** Kept between openings, so that a stray Esc loses nothing. */
let draft = EXAMPLES.Task;

function randomKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

export function newJobButton() {
  return button("New job", newJob, { scope: "write", kind: "primary", symbol: "plus" });
}

export function newJob() {
  // Sending the same text again after a lost reply must not make a second job.
  let key = randomKey();
  const text = editor("job", draft, 14);
  text.oninput = () => ([draft, key] = [text.value, randomKey()]);
  const use = (example) => {
    text.value = example;
    text.oninput();
  };
  const examples = Object.entries(EXAMPLES).map(([name, it]) => button(name, () => use(it)));

  form({
    title: "New job",
    content: [field("Job document", text), h("div.examples", "Start from an example", examples)],
    verb: "Submit",
    trial: ["Check", check],
    async submit() {
      const job = await write("POST", "jobs", text.value, { headers: { "Idempotency-Key": key } });
      go(link(`jobs/${job.id}`));
    },
  });
}

async function check({ job }) {
  const plan = await write("POST", "jobs", job, { query: { dry_run: true } });
  const sizes = [count(plan.steps, "step"), count(plan.tasks, "task"), count(plan.edges, "edge")];
  return `Valid: ${sizes.join(", ")}, ${number(plan.depth)} deep. Nothing was stored.`;
}
