// A job's graph as elements. It is built once; after that only what changes is touched.

import { h, patch, svg } from "./dom.js";
import { elapsed, ended, hasMany, number, stateOf, typeName, undoState } from "./format.js";
import { childrenOf, group } from "./groups.js";
import { icon } from "./icons.js";
import { curve, layOut, placeOf } from "./layout.js";
import { shortNames } from "./names.js";
import { progress } from "./parts.js";

const WIDTH = 156;
const PADDING = 11;
const GROUP_HEAD = 44;
const LAYERS_PER_PATH = 8;

function measure(box) {
  const size = box.steps.length;
  if (size === 1) return { width: WIDTH, height: hasMany(box.steps[0]) ? 62 : 50 };
  const pitch = size > 600 ? 7 : size > 60 ? 10 : 14;
  const columns = Math.max(Math.floor((WIDTH - 2 * PADDING) / pitch), Math.ceil(size ** 0.5 * 0.8));
  return {
    pitch,
    columns,
    width: Math.max(WIDTH, columns * pitch + 2 * PADDING),
    height: GROUP_HEAD + Math.ceil(size / columns) * pitch + PADDING,
  };
}

/** A box has one colour. Once its step is undone, that matters more than its having succeeded. */
function lookOf(step) {
  const isUndone = step.status === "SUCCESS" && step.undo;
  return isUndone ? undoState(step.undo) : stateOf(step);
}

function face(step, title) {
  const { counts } = step;
  const [look, words] = lookOf(step);
  const ran = !step.kept && step.started_at && step.finished_at;
  const figure = hasMany(step) ? ended(counts) : ran && elapsed(step.started_at, step.finished_at);
  const about = look === step.status ? typeName(step) : words.toLowerCase();
  return [
    h("span.title", icon(look), h("bdi", title)),
    h("span.detail", h("bdi", about), h("span", figure)),
    hasMany(step) && progress(counts),
  ];
}

export class Drawing {
  /** By step name: its `step`, `box`, `element` and `children`. */
  entries = new Map();
  #ofElement = new WeakMap();
  #lit = [];
  #trail = svg("path");
  /** Dimming each box by its own style would take seconds at 10,000 of them. */
  #veil = h("div.veil", { hidden: true });

  constructor(steps) {
    const grouped = group(steps);
    this.boxes = grouped.flat().map((box) => Object.assign(box, measure(box)));
    this.titles = shortNames(this.boxes.map((box) => box.title));
    const { layers, width, height } = layOut(grouped);
    Object.assign(this, { width, height });
    const edges = (kind, paths) =>
      svg("svg", { class: kind, width, height, "aria-hidden": "true" }, paths);

    // A browser draws all of a path that is partly in view, so a deep graph needs many.
    const stretches = Map.groupBy(layers.flat(), (it) => Math.floor(it.depth / LAYERS_PER_PATH));
    const paths = [...stretches.values()].map((items) =>
      svg("path", { d: items.flatMap((to) => to.before.map((from) => curve(from, to))).join("") }),
    );
    const children = childrenOf(steps);
    this.element = h(
      "div.drawing",
      { style: { width: `${width}px`, height: `${height}px` } },
      edges("edges", paths),
      this.boxes.map((box) => (box.element = this.#build(box, children))),
      this.#veil,
      edges("edges trail", this.#trail),
    );
    this.update(steps);
  }

  #build(box, children) {
    const alone = box.steps.length === 1;
    const buttons = box.steps.map(({ name }, at) => {
      // A group is one stop for the Tab key, and the arrow keys move within it.
      const element = h(alone ? "button.box" : "button.cell", { tabindex: at ? -1 : 0 });
      const entry = { box, at, element, children: children.get(name) };
      this.entries.set(name, entry);
      this.#ofElement.set(element, entry);
      return element;
    });
    const columns = `repeat(${box.columns}, ${box.pitch}px)`;
    const element = alone
      ? buttons[0]
      : h(
          "div.box.group",
          { role: "group", "aria-label": box.title },
          (box.head = h("div")),
          h("div.cells", { style: { gridTemplateColumns: columns } }, buttons),
        );
    Object.assign(element.style, placeOf(box));
    return element;
  }

  update(steps) {
    const changed = new Set();
    for (const step of steps) {
      const entry = this.entries.get(step.name);
      const old = entry.step;
      entry.step = step;
      const mayDiffer = old !== step && (hasMany(step) || step.undo || old?.undo);
      if (old?.status === step.status && !mayDiffer) continue;
      const [look, words] = lookOf(step);
      entry.element.dataset.status = look;
      entry.element.ariaLabel = `${step.name}: ${words}`;
      if (entry.box.head) changed.add(entry.box);
      else patch(entry.element, face(step, this.titles.get(step.name)));
    }
    for (const box of changed) this.#summarise(box);
  }

  #summarise(box) {
    const by = Object.groupBy(
      box.steps,
      ({ name }) => this.entries.get(name).element.dataset.status,
    );
    const open = (by.INIT?.length ?? 0) + (by.PROGRESS?.length ?? 0);
    const size = box.steps.length;
    const figure = open ? ended({ total: size, open }) : `${number(size)} steps`;
    const failed = by.FAILURE && h("span.bad", `${number(by.FAILURE.length)} failed`);
    patch(
      box.head,
      h("span.title", h("bdi", this.titles.get(box.title))),
      h("span.detail", h("span", figure), failed),
    );
  }

  entryAt(element) {
    return this.#ofElement.get(element.closest("button"));
  }

  /** Dims all but these entries, or nothing if there are none. */
  light(entries) {
    for (const { element } of this.#lit) element.classList.remove("lit");
    this.#lit = [...new Set(entries.flatMap((entry) => [entry, entry.box]))];
    for (const { element } of this.#lit) element.classList.add("lit");
    this.#veil.hidden = !entries.length;
    this.#trail.removeAttribute("d");
  }

  /** Lights a step, the steps right before and after it, and the edges to them. */
  trace(entry) {
    const [parents, children] = [entry.step.after, entry.children].map((names) =>
      names.map((name) => this.entries.get(name)),
    );
    this.light([entry, ...parents, ...children]);
    const into = (box, sources) => box.before.flatMap((last) => route(last, box, sources));
    const own = new Set([entry.box]);
    const curves = [
      ...into(entry.box, new Set(parents.map((it) => it.box))),
      ...[...new Set(children.map((it) => it.box))].flatMap((box) => into(box, own)),
    ];
    this.#trail.setAttribute("d", curves.join(""));
  }
}

/** The curves that reach `to` through `from` and the lanes before it, if they start in `sources`. */
export function route(from, to, sources) {
  const curves = [curve(from, to)];
  for (; !from.steps; [from] = from.before) curves.push(curve(from.before[0], from));
  return sources.has(from) ? curves : [];
}
