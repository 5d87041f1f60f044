// The list of jobs.

import { isFinal, readPage } from "./api.js";
import { MOST_CHOSEN, Selection } from "./bulk.js";
import { isStopping, NOT_UNDONE, STOPPING } from "./cause.js";
import { h, patch } from "./dom.js";
import { filterChips, finders, jobFilters } from "./filters.js";
import { count, elapsed, ended, jobName, number, undoState } from "./format.js";
import { live } from "./live.js";
import * as ui from "./parts.js";
import { link, onFilters } from "./route.js";
import { newJobButton } from "./submit.js";

const PAGE = 25;
const STATUSES = ["INIT", "PROGRESS", "SUCCESS", "FAILURE", "CANCELLED"];

const COLUMNS = [
  ["Job", "wide", title],
  ["Status", "state", ui.jobBadge],
  ["Progress", "meter", meter],
  ["Submitted", "time", (job) => ui.ago(job.created_at)],
  ["Duration", "figure", took],
];

function title(job) {
  const shape = job.steps > 1 ? count(job.steps, "step") : job.type;
  return [
    h("a.main", { href: link(`jobs/${job.id}`) }, h("bdi", jobName(job))),
    job.status === "FAILURE" && job.error && h("bdi.note.bad", job.error.message),
    isStopping(job) && h("bdi.note.faint", STOPPING),
    job.skips_undo && !job.undo && h("bdi.note.bad", NOT_UNDONE),
    h(
      "div.under",
      h("code", job.id),
      isFinal(job) && job.undo && ui.badge(...undoState(job.undo)),
      kin(job),
      job.name && shape && h("span", shape),
      job.scheduled_for && h("span", "for ", ui.at(job.scheduled_for)),
      ui.namespace(job),
      ui.labels(job),
    ),
  ];
}

/** Links to the jobs that came before and after it. */
function kin(job) {
  const chip = (id, label) => id && h("a.chip", { href: link(`jobs/${id}`) }, label);
  return [
    chip(job.retry_of, "a retry"),
    ui.mended(job) || chip(job.retried_as, "retried"),
    chip(job.replaced_by, "replaced"),
    chip(job.lock_held_by, "waits for another job"),
  ];
}

function meter({ counts }) {
  const failed = counts.failed > 0 && h("span.bad", `${number(counts.failed)} failed`);
  return [ui.progress(counts), h("div.under.split", h("span", ended(counts)), failed)];
}

function took(job) {
  if (job.status === "INIT") return ui.nothing();
  return h(isFinal(job) ? "span" : "span.faint", elapsed(job.created_at, job.finished_at));
}

function none(isFiltered, cursor) {
  if (cursor) return ui.empty("search", "No match so far", h("p", "Older jobs may match."));
  if (isFiltered) {
    return ui.empty("search", "No jobs match", h("a.button", { href: "#/jobs" }, "Clear filters"));
  }
  const command = h("code", "taskmill submit --type echo");
  return ui.empty("jobs", "No jobs yet", h("p", "Submit one with New job, or run ", command, "."));
}

function showList(list, query, chosen, signal) {
  const readJobs = (paging) =>
    readPage("jobs", "jobs", { ...jobFilters(query), ...paging }, signal);
  const selection = new Selection(
    chosen,
    () => repaint(),
    () => readJobs({ limit: MOST_CHOSEN }),
  );
  const repaint = live(list, signal, {
    shortest: 2500,
    load: () => readJobs({ cursor: query.get("cursor"), limit: PAGE }),
    draw: ({ entries, cursor }) => [
      entries.length
        ? ui.table([selection.column(entries), ...COLUMNS], entries, (job) => job.id)
        : none(query.size, cursor),
      ui.pager(cursor),
      selection.bar(entries, Boolean(cursor) || query.has("cursor")),
    ],
  });
}

export function showJobs(page, signal) {
  const [filters, list] = [h("div.filters"), h("div.list")];
  page.append(
    ui.heading("Jobs", "Tasks, batches and graphs, newest first.", newJobButton()),
    h("section.card", h("div.toolbar", filters, finders()), list),
  );
  let chosen, chosenUnder;
  onFilters(signal, (query, signal) => {
    // Ticks last from page to page, until the filters change.
    const under = JSON.stringify(jobFilters(query));
    if (under !== chosenUnder) [chosen, chosenUnder] = [new Map(), under];
    const mending = ["FAILURE", "CANCELLED"].includes(query.get("status")) || query.has("mended");
    patch(filters, ui.statusTabs(STATUSES), mending && ui.mendedTabs(), filterChips(query));
    showList(list, query, chosen, signal);
  });
}
