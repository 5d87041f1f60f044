// Signs in, then shows the page that the address names.

import { events, session, signIn, signOut } from "./api.js";
import { h, patch } from "./dom.js";
import { showDrawer } from "./drawer.js";
import { showHealth } from "./health.js";
import { showJob } from "./job.js";
import { showJobs } from "./jobs.js";
import { empty } from "./parts.js";
import { current, switcher } from "./route.js";
import { showRunning } from "./running.js";
import { showSchedules } from "./schedules.js";
import { SECTIONS, applyTheme, shell } from "./shell.js";
import { help, onKey } from "./shortcuts.js";
import { ask } from "./signin.js";
import { showTypes } from "./types.js";

const PAGES = {
  jobs: showJobs,
  running: showRunning,
  types: showTypes,
  schedules: showSchedules,
  health: showHealth,
};
const REFUSED = "The key is no longer accepted.";

/** Runs until the user leaves, and resolves with the reason, if there is one to give. */
function run(root, signal) {
  const { promise, resolve } = Promise.withResolvers();
  const [side, main] = [h("aside.side"), h("main", { tabindex: -1 })];
  root.replaceChildren(side, main);

  const showPage = switcher(signal, (_, signal) => {
    const { section, id } = current();
    const page = h("div.page");
    const known = Object.hasOwn(SECTIONS, section);
    patch(side, shell(section, { help, leave: () => resolve() }));
    main.replaceChildren(page);
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
    document.title = `${known ? SECTIONS[section] : "Not found"} · Taskmill`;
    if (!known) patch(page, empty("warning", "Not found", h("p", "There is no such page.")));
    else if (section === "jobs" && id) showJob(page, id, signal);
    else PAGES[section](page, signal);
  });
  const showTask = switcher(signal, (id, signal) => id && showDrawer(id, signal));
  const follow = () => {
    const { section, id, query } = current();
    showPage(`${section}/${id}`);
    showTask(query.get("task"));
  };

  addEventListener("hashchange", follow, { signal });
  addEventListener("keydown", onKey, { signal });
  events.addEventListener("refused", () => resolve(REFUSED), { signal });
  follow();
  return promise;
}

async function resume() {
  try {
    if (session.key) await signIn(session.key);
  } catch (problem) {
    if (!problem.badKey) return `${problem.message} Reload to try again.`;
    signOut();
    return REFUSED;
  }
}

async function start(root) {
  applyTheme();
  let reason = await resume();
  for (;;) {
    if (!session.status) await ask(root, reason);
    const visit = new AbortController();
    reason = await run(root, visit.signal);
    visit.abort();
    for (const dialog of document.querySelectorAll("dialog")) dialog.remove();
    signOut();
  }
}

start(document.getElementById("app"));
