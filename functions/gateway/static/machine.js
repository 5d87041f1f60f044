// A Step Functions machine, drawn with the way that it took. A state opens its latest task.

import { isFinal, path, read, readPage, readText, remembering } from "./api.js";
import { h, patch, svg } from "./dom.js";
import { route } from "./drawing.js";
import { count, number, STATUSES } from "./format.js";
import { icon } from "./icons.js";
import { layOut, placeOf } from "./layout.js";
import { live } from "./live.js";
import { shortNames } from "./names.js";
import { here } from "./route.js";
import { layersOf, scopeOf } from "./states.js";
import { Viewport } from "./viewport.js";

const SIZE = { width: 156, height: 50 };
const PAGE = 1000;
const MOST_LISTED = 60;
const CLEARANCE = 14;
const HINT = "Select a state to see its task's input and result, or its branches.";

/** Reads the states that a job has entered. A full page never changes, so it is read once. */
class Trace {
  #settled = [];
  #cursor = null;

  constructor(jobId) {
    this.route = path`jobs/${jobId}/trace`;
  }

  async read(signal) {
    for (;;) {
      const page = await read(this.route, { cursor: this.#cursor, limit: PAGE }, signal);
      if (page.cursor === null) return [...this.#settled, ...page.states];
      this.#settled.push(...page.states);
      this.#cursor = page.cursor;
    }
  }
}

/** Out to the right, back under all the boxes between, and in from the left, so behind none. */
function loop({ from, to }, boxes) {
  const between = boxes.filter(({ depth }) => depth >= to.depth && depth <= from.depth);
  const below = Math.max(...between.map((box) => box.y + box.height / 2)) + CLEARANCE;
  const out = `M${from.x + from.width} ${from.y + CLEARANCE}h${CLEARANCE}V${below}`;
  return `${out}H${to.x - CLEARANCE}V${to.y + CLEARANCE}H${to.x}m-6 -4l6 4l-6 4`;
}

function pathOf(edge, boxes) {
  if (edge.isBack) return loop(edge, boxes);
  const source = new Set([edge.from]);
  return edge.to.before.flatMap((last) => route(last, edge.to, source)).join("");
}

/** What `Viewport` shows. */
class Picture {
  constructor(scope) {
    const { layers, edges } = layersOf(scope, SIZE);
    const { width, height } = layOut(layers);
    const style = { width: `${width}px`, height: `${height}px` };
    Object.assign(this, { width, height, edges, boxes: layers.flat() });
    this.titles = shortNames(this.boxes.map((box) => box.name));
    this.element = h("div.drawing", { style });
  }

  update(visits) {
    const byName = Map.groupBy(visits, (visit) => visit.name);
    const moves = new Set(visits.map((it, at) => JSON.stringify([visits[at - 1]?.name, it.name])));
    const isTaken = ({ from, to }) => moves.has(JSON.stringify([from.name, to.name]));
    const lines = (kind, edges) =>
      svg(
        "svg",
        { class: kind, width: this.width, height: this.height, "aria-hidden": "true" },
        edges.map((edge) => svg("path", { d: pathOf(edge, this.boxes) })),
      );
    patch(
      this.element,
      lines("edges", this.edges),
      lines("edges trail", this.edges.filter(isTaken)),
      this.boxes.map((box) => this.#box(box, byName.get(box.name) ?? [])),
    );
  }

  #box(box, visits) {
    const { name, state } = box;
    const last = visits.at(-1);
    const [look, words] = last ? [last.status, STATUSES[last.status]] : ["UNTAKEN", "Not entered"];
    const attributes = {
      "data-key": name,
      "data-status": look,
      "aria-label": `${name}: ${words}`,
      title: name,
      style: placeOf(box),
    };
    const face = [
      h("span.title", icon(look), h("bdi", this.titles.get(name))),
      h("span.detail", h("bdi", state.Type), visits.length > 1 && `${number(visits.length)} ×`),
    ];
    const link = { ...attributes, href: last?.task_id && here({ task: last.task_id }) };
    return link.href ? h("a.box", link, face) : h("div.box", { ...attributes, role: "img" }, face);
  }
}

function way(visits) {
  const entry = ({ name, task_id: task, status }) =>
    h(
      "li",
      { "data-status": status },
      task ? h("a", { href: here({ task }) }, h("bdi", name)) : h("bdi", name),
    );
  const earlier = visits.length - MOST_LISTED;
  return h(
    "ol.way",
    { "aria-label": "States entered" },
    earlier > 0 && h("li.faint", count(earlier, "earlier state")),
    visits.slice(-MOST_LISTED).map(entry),
  );
}

/** Adds a card for each of these steps. `latest()` gives the job's steps as they were last read. */
export function showMachines(parent, jobId, latest, signal) {
  const trace = new Trace(jobId);
  const tasks = path`jobs/${jobId}/tasks`;
  const definitionOf = remembering((step) =>
    readText(path`jobs/${jobId}/definition`, { step }, signal),
  );
  const cards = new Map();
  const [target, status] = [h("div.sections"), h("div")];
  parent.append(target);
  target.append(status);

  /** The machine has left each state but the last, which stands as the machine does. */
  const visitsOf = async (step, entered) => {
    const query = { step: step.name, status: "FAILURE", limit: PAGE };
    const failed = step.counts.failed
      ? (await readPage(tasks, "tasks", query, signal)).entries
      : [];
    const ids = new Set(failed.map((task) => task.id));
    const statusOf = (visit, at) =>
      ids.has(visit.task_id) ? "FAILURE" : at < entered.length - 1 ? "SUCCESS" : step.status;
    return entered.map((visit, at) => ({ ...visit, status: statusOf(visit, at) }));
  };
  const load = async () => {
    const steps = latest().filter((step) => step.machine);
    const byStep = Map.groupBy(await trace.read(signal), (visit) => visit.step);
    const runs = [];
    for (const step of steps.filter((it) => byStep.has(it.name))) {
      const visits = await visitsOf(step, byStep.get(step.name));
      runs.push({ name: step.name, visits, definition: await definitionOf(step.name) });
    }
    return { runs, hasEnded: steps.every(isFinal) };
  };
  const open = ({ name, visits, definition }) => {
    const picture = new Picture(scopeOf(definition, visits[0].name));
    const [viewport, list] = [new Viewport(picture), h("div")];
    const title = latest().length > 1 ? ["State machine of ", h("bdi", name)] : "State machine";
    const toolbar = h("div.toolbar", h("h2", title), viewport.tools());
    target.append(h("section.card.machine", toolbar, viewport.element, list, h("p.caption", HINT)));
    viewport.fit();
    viewport.centre(picture.boxes.find((box) => box.name === visits.at(-1).name));
    return { picture, list };
  };
  const loaded = ({ runs }) => {
    for (const run of runs) {
      if (!cards.has(run.name)) cards.set(run.name, open(run));
      cards.get(run.name).picture.update(run.visits);
      patch(cards.get(run.name).list, way(run.visits));
    }
  };
  live(status, signal, { load, loaded, draw: () => null, done: ({ hasEnded }) => hasEnded });
}
