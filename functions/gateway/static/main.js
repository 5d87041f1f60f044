// Signs in, then shows the page that the address names.

import { events, session, signIn, signOut } from "./api.js";
import { h, patch } from "./dom.js";
import { button, empty } from "./parts.js";
import { current, switcher } from "./route.js";
import { SECTIONS, applyTheme, shell } from "./shell.js";
import { help, onKey } from "./shortcuts.js";
import { ask } from "./signin.js";

const REFUSED = "The key is no longer accepted.";

/** Loaded on use: each file is an invocation, and a new AWS account runs only ten at once. */
async function mount(module, target, ...given) {
  let page;
  try {
    page = await import(`./${module}.js`);
  } catch {
    const reload = button("Reload", () => location.reload());
    return patch(target, empty("warning", "This page could not be loaded", reload));
  }
  if (!given.at(-1).aborted) page.show(target, ...given);
}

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
    if (known) mount(section === "jobs" && id ? "job" : section, page, id, signal);
    else patch(page, empty("warning", "Not found", h("p", "There is no such page.")));
  });
  const showTask = switcher(
    signal,
    (id, signal) => id && mount("drawer", main.firstChild, id, signal),
  );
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
