// The schedules, with their next runs.

import { pauseButton } from "./actions.js";
import { readText } from "./api.js";
import { act } from "./dialogs.js";
import { h, patch } from "./dom.js";
import { count, fullName } from "./format.js";
import { historyList } from "./history.js";
import { parsePage } from "./json.js";
import { live } from "./live.js";
import * as ui from "./parts.js";
import { link, onFilters } from "./route.js";
import { change, create, edit, parse, remove } from "./schedule_forms.js";
import { backfill, jobsAddress, runNow } from "./schedule_runs.js";

const PAGE = 50;
const SKIPS = {
  overlap: "its last job was still open",
  misfire: "the time was missed",
  error: "its job was refused",
};

function actions(schedule) {
  return h(
    "div.actions",
    ui.button("Run now", () => runNow(schedule), { scope: "write" }),
    ui.button("Backfill", () => backfill(schedule), { scope: "write" }),
    pauseButton(fullName(schedule), schedule.paused, (paused) => change(schedule, { paused })),
    ui.button("Edit", () => act(() => edit(schedule)), { scope: "admin" }),
    ui.button("Delete", () => remove(schedule), { scope: "admin" }),
  );
}

function skipped({ reason, count: times, last_at: last }) {
  const why = SKIPS[reason] ?? reason;
  return h(
    "p",
    `Skipped ${count(times, "firing")}, as ${why}. The latest was due `,
    ui.at(last),
    ".",
  );
}

function card(schedule) {
  const { name, paused, skips, history, next_runs: runs, last_job_id: lastJob } = schedule;
  const last = ui.at(schedule.last_run_at);
  return h(
    "section.card.schedule",
    { "data-key": fullName(schedule), "aria-label": fullName(schedule) },
    h(
      "header",
      h("div.named", h("h2", name), ui.namespace(schedule), paused && ui.badge("PAUSED", "Paused")),
      actions(schedule),
    ),
    schedule.last_error && ui.notice("error", h("bdi", schedule.last_error)),
    ...schedule.warnings.map((warning) => ui.notice("warning", warning)),
    skips.length > 0 && ui.notice("plain", skips.map(skipped)),
    ui.facts([
      ["Cron", [h("code", schedule.cron), h("div.faint", schedule.timezone)]],
      ["Next run", paused ? ui.nothing() : ui.ago(runs[0])],
      [
        "Coming runs, in your time",
        h(
          paused ? "ol.runs.faint" : "ol.runs",
          runs.map((it) => h("li", ui.at(it))),
        ),
      ],
      [
        "Last run, scheduled for",
        [
          lastJob ? h("a", { href: link(`jobs/${lastJob}`) }, last) : last,
          h("div", h("a", { href: jobsAddress(schedule) }, "All its jobs")),
        ],
      ],
      schedule.waiting_runs && ["Waiting for their turn", count(schedule.waiting_runs, "run")],
    ]),
    history.length > 0 && h("details", h("summary", "History"), historyList(history)),
  );
}

function draw({ entries, cursor }, namespace) {
  const none = ui.empty(
    "schedules",
    namespace ? "No match" : "No schedules yet",
    h("p", "A schedule submits a job on a cron."),
  );
  return [entries.length ? entries.map(card) : h("div.card", none), ui.pager(cursor)];
}

export function showSchedules(page, signal) {
  const [filters, list] = [h("div.filters"), h("div.sections")];
  const add = ui.button("New schedule", create, {
    scope: "admin",
    kind: "primary",
    symbol: "plus",
  });
  page.append(ui.heading("Schedules", "Jobs that submit themselves.", filters, add), list);
  onFilters(signal, (query, signal) => {
    const namespace = query.get("namespace");
    patch(filters, ui.chipsFor("namespace"));
    live(list, signal, {
      shortest: 10_000,
      async load() {
        const wanted = { cursor: query.get("cursor"), namespace, limit: PAGE, count: 3 };
        return parsePage(await readText("schedules", wanted, signal), "schedules", parse);
      },
      draw: (page) => draw(page, namespace),
    });
  });
}
