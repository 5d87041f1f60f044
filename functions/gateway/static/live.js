// Keeping a view current. Each read is a billed invocation, so reads slow down while nothing
// changes, take a small share of the time however heavy they are, and stop in a hidden tab.

import { events } from "./api.js";
import { h, patch } from "./dom.js";
import { failure, notice } from "./parts.js";

const SHORTEST_MS = 1500;
const LONGEST_MS = 30_000;
const REST_PER_WORK = 5;

/** Makes every live view read again now. */
export function refresh() {
  events.dispatchEvent(new Event("write"));
}

/**
 * Shows `draw(await load())` in `target` until `done(data)` or `signal` ends it.
 * `loaded(data)` runs after each read; `draw` also runs each second, to move its clocks on.
 */
export async function live(target, signal, { load, draw, loaded, done, shortest = SHORTEST_MS }) {
  let data, problem, seen, hurried;
  let pause = shortest;
  let wake = () => {};

  const paint = () => {
    if (data === undefined) return problem && patch(target, failure(problem));
    const warning = problem && notice("warning", `${problem.message} This may be out of date.`);
    patch(target, h("div.stale", warning), draw(data));
  };
  const hurry = () => {
    hurried = true;
    wake();
  };
  const rest = (ms) =>
    new Promise((resolve) => {
      wake = resolve;
      if (ms) setTimeout(resolve, ms);
    });

  events.addEventListener("write", hurry, { signal });
  document.addEventListener("visibilitychange", hurry, { signal });
  signal.addEventListener("abort", hurry);
  const clocks = setInterval(() => document.hidden || paint(), 1000);
  target.setAttribute("aria-busy", "true");

  while (!signal.aborted) {
    const began = performance.now();
    hurried = false;
    problem = null;
    try {
      data = await load();
    } catch (error) {
      problem = error;
    }
    if (signal.aborted) break;
    target.removeAttribute("aria-busy");
    if (!problem) loaded?.(data);
    paint();
    if (problem ? !problem.passing : done?.(data)) break;

    const now = JSON.stringify(data);
    pause = now === seen ? Math.min(pause * 1.5, LONGEST_MS) : shortest;
    seen = now;
    if (!hurried) await rest(Math.max(pause, REST_PER_WORK * (performance.now() - began)));
    while (document.hidden && !signal.aborted) await rest();
    if (hurried) seen = undefined;
  }
  clearInterval(clocks);
}
