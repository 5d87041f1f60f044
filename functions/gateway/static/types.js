// The types: pausing them, and changing their live settings.

import { pauseButton } from "./actions.js";
import { readText, session } from "./api.js";
import { act, modal, titleBar } from "./dialogs.js";
import { h } from "./dom.js";
import { duration, number } from "./format.js";
import { historyList } from "./history.js";
import { members, parsePage } from "./json.js";
import { live } from "./live.js";
import * as ui from "./parts.js";
import { link } from "./route.js";
import { changeSettings, editSettings } from "./settings.js";
import { code } from "./value.js";

/** The settings that have a column, as [title, show]. Any other that was set shows by its name. */
const LIMITS = {
  max_concurrency: ["Concurrency", number],
  key_concurrency: ["Per key", number],
  rate_per_second: ["Rate", (rate) => `${number(rate)} / s`],
  max_attempts: ["Attempts", number],
  timeout_seconds: ["Timeout", (seconds) => duration(seconds * 1000)],
};

/** A chip that opens `content()` over the page. */
function peek(label, title, content) {
  const onclick = () => modal("modal", title, titleBar(title), h("div.body", content()));
  return h("button.chip", { onclick }, label);
}

function actions(type) {
  const shared = session.status.namespace && {
    disabled: true,
    title: "Needs a key with no namespace",
  };
  const rights = { scope: "admin", ...shared };
  return h(
    "div.actions",
    pauseButton(type.name, type.paused, (paused) => changeSettings(type, { paused }), rights),
    ui.button("Edit", () => act(() => editSettings(type)), rights),
  );
}

function setting(type, name, show) {
  const isLive = name in type.live;
  if (type[name] === null) return null;
  return h(isLive ? "span.changed" : "span", { title: isLive && "Set live" }, show(type[name]));
}

function otherSettings(type) {
  const names = Object.keys({ ...type.defaults, ...type.live });
  const show = (value) =>
    typeof value === "object"
      ? Object.entries(value)
          .map((part) => part.join(" "))
          .join(", ")
      : String(value);
  return names
    .filter((name) => !(name in LIMITS) && name !== "paused")
    .map((name) => h("span", `${name}: `, setting(type, name, show)));
}

function title(type) {
  return [
    h(
      "div.line",
      h(
        "a.name",
        { href: link("running", { type: type.name }), title: "Its running tasks" },
        type.name,
      ),
      type.protocol === "plain" && h("span.chip", "plain Lambda"),
      type.input_schema !== null &&
        peek("schema", `Input schema of ${type.name}`, () => code(type.schemaText)),
      type.history.length > 0 &&
        peek("history", `History of ${type.name}`, () => historyList(type.history)),
      type.paused && ui.badge("PAUSED", "Paused"),
    ),
    type.error && h("bdi.note.bad", type.error),
    h("div.under", otherSettings(type)),
  ];
}

const COLUMNS = [
  ["Type", "wide", title],
  ...Object.entries(LIMITS).map(([name, [title, show]]) => [
    title,
    "figure",
    (type) => setting(type, name, show),
  ]),
  ["Actions", "buttons", actions],
];

export function showTypes(page, signal) {
  const list = h("section.card.list");
  page.append(ui.heading("Types", "The registered handlers, and the limits in force."), list);
  const parse = (text) => ({ ...JSON.parse(text), schemaText: members(text).get("input_schema") });
  live(list, signal, {
    shortest: 10_000,
    load: async () => parsePage(await readText("types", {}, signal), "types", parse).entries,
    draw: (types) =>
      types.length
        ? ui.table(COLUMNS, types, (type) => type.name)
        : ui.empty("types", "No types yet", h("p", "Deploy a handler to add one.")),
  });
}
