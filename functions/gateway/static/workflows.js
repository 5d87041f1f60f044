// The saved workflows, one workflow with its versions, and the form that starts one.

import { path, readText, send, write } from "./api.js";
import { h, patch } from "./dom.js";
import { fullName } from "./format.js";
import { field, form, input } from "./forms.js";
import { historyList } from "./history.js";
import { members, parsePage, withMember } from "./json.js";
import { live } from "./live.js";
import * as ui from "./parts.js";
import { current, here, link, onFilters } from "./route.js";
import { schemaFields } from "./schema_form.js";
import { value } from "./value.js";

const PAGE = 50;
const MOST_VERSIONS = 12;

/** Its job and its schema stay JSON text. */
function parse(text) {
  const texts = members(text);
  return { ...JSON.parse(text), job: texts.get("job"), schema: texts.get("input_schema") };
}

/** It starts the version that is shown, whose schema made the fields. */
function start(workflow) {
  const { name, version, namespace } = workflow;
  const { content, textOf } = schemaFields(workflow.schema);
  const jobOf = (values) => {
    const job = { workflow: `${name}@${version}`, name: values.job_name || undefined };
    return withMember({ ...job, namespace: namespace ?? undefined }, "input", textOf(values));
  };
  const check = async (values) => {
    await send("POST", "jobs", jobOf(values), { query: { dry_run: true } });
    return "The input is valid. Nothing was started.";
  };
  form({
    title: `Start ${fullName(workflow)}, version ${version}`,
    subject: `start ${version} ${fullName(workflow)}`,
    content: [content, field("Name of the job", input("job_name"), "Optional.")],
    verb: "Start",
    trial: ["Check", check],
    async submit(values, { keyFor }) {
      const job = jobOf(values);
      const made = await write("POST", "jobs", job, { idempotencyKey: keyFor(job) });
      return { said: `Started ${fullName(workflow)}.`, next: link(`jobs/${made.value.id}`) };
    },
  });
}

function startButton(workflow, kind) {
  return ui.button("Start", () => start(workflow), { scope: "write", symbol: "play", kind });
}

function title(workflow) {
  const href = link(`workflows/${workflow.name}`, { namespace: workflow.namespace });
  return [
    h("div.line", h("a.main", { href }, workflow.name), ui.namespace(workflow)),
    workflow.warnings.map((warning) => h("bdi.note.bad", warning)),
  ];
}

const COLUMNS = [
  ["Workflow", "wide", title],
  ["Version", "figure", (workflow) => workflow.version],
  ["Saved", "time", (workflow) => ui.ago(workflow.saved_at)],
  ["Actions", "buttons", (workflow) => h("div.actions", startButton(workflow))],
];

function drawList({ entries, cursor }) {
  const how = h("p", "Save one with ", h("code", "taskmill workflows set"), ".");
  const table = ui.table(COLUMNS, entries, fullName);
  return [entries.length ? table : ui.empty("workflows", "No workflows", how), ui.pager(cursor)];
}

/** The latest, and those from the shown one down, so that each older one can be reached. */
function versions({ version, latest_version: latest, history }) {
  const first = history[0]?.changes?.version ?? 1;
  const top = Math.min(latest, version + MOST_VERSIONS / 2);
  const near = Array.from({ length: MOST_VERSIONS }, (_, at) => top - at);
  const tab = (it) =>
    h(
      "a",
      { href: here({ version: it }), "aria-current": it === version && "true" },
      it === latest ? `Version ${it}, the latest` : `Version ${it}`,
    );
  const numbers = [...new Set([latest, ...near])].filter((it) => it >= first);
  return h("nav.tabs", { "aria-label": "Versions" }, numbers.map(tab));
}

function drawOne(workflow) {
  const { name, version, namespace, schema } = workflow;
  const jobs = (label, it) => h("a", { href: link("jobs", { workflow: it, namespace }) }, label);
  return [
    h("nav.crumbs", h("a", { href: link("workflows") }, "Workflows")),
    h(
      "header.heading",
      h("div.named", h("h1", name), ui.namespace(workflow)),
      h("div.actions", startButton(workflow, "primary")),
    ),
    h(
      "section.card",
      h("div.toolbar", h("div.filters", versions(workflow))),
      h(
        "div.task",
        workflow.warnings.map((warning) => ui.notice("warning", warning)),
        ui.facts([
          ["Saved", ui.at(workflow.saved_at)],
          ["Jobs", [jobs("Of this version", `${name}@${version}`), " · ", jobs("Of all", name)]],
        ]),
        value("Document", workflow.job),
        schema !== "null" && value("Schema", schema),
        h("section", h("h3", "History"), historyList(workflow.history)),
      ),
    ),
  ];
}

function showOne(page, name, signal) {
  const target = page.appendChild(h("div"));
  onFilters(signal, (query, signal) => {
    const route = path`workflows/${[name, query.get("version")].filter(Boolean).join("@")}`;
    const wanted = { namespace: query.get("namespace") };
    const load = async () => parse(await readText(route, wanted, signal));
    live(target, signal, { shortest: 10_000, load, draw: drawOne });
  });
}

export function showWorkflows(page, signal) {
  if (current().id) return showOne(page, current().id, signal);
  const [filters, list] = [h("div.filters"), h("section.card.list")];
  page.append(ui.heading("Workflows", "Saved job documents, to start by name.", filters), list);
  onFilters(signal, (query, signal) => {
    patch(filters, ui.chipsFor("namespace"));
    live(list, signal, {
      shortest: 10_000,
      async load() {
        const wanted = { cursor: query.get("cursor"), namespace: query.get("namespace") };
        const text = await readText("workflows", { ...wanted, limit: PAGE }, signal);
        return parsePage(text, "workflows", parse);
      },
      draw: drawList,
    });
  });
}
