// Forms over the page, and short messages about what was done.

import { h, patch } from "./dom.js";
import { button, iconButton, notice } from "./parts.js";

const TOAST_MS = 5000;

export function toast(text, kind = "plain") {
  const message = h(`div.toast.${kind}`, text);
  const toasts = document.getElementById("toasts");
  toasts.append(message);
  // Showing it anew puts it above any dialog that has opened since.
  toasts.hidePopover();
  toasts.showPopover();
  setTimeout(() => message.remove(), TOAST_MS);
}

/** Runs a one-click action, and says how it went. */
export async function act(action, success) {
  try {
    await action();
    toast(success);
  } catch (problem) {
    toast(problem.message, "error");
  }
}

export function overlay(kind, label, ...content) {
  const dialog = h(`dialog.${kind}`, { "aria-label": label }, content);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function titleBar(title) {
  const close = (event) => event.target.closest("dialog").close();
  return h("header", h("h2", title), iconButton("close", "Close", close));
}

/**
 * Opens a form. `submit(values)` closes it by returning, or keeps it open by throwing.
 * `trial` is [label, action]: a second button, whose action returns a sentence to show.
 */
export function form({ title, content, verb, kind = "primary", submit, trial }) {
  const outcome = h("div.outcome", { role: "alert" });
  let busy = false;

  const attempt = async (action) => {
    if (busy) return;
    busy = true;
    patch(outcome);
    element.setAttribute("aria-busy", "true");
    try {
      await action(Object.fromEntries(new FormData(element)));
    } catch (problem) {
      patch(outcome, notice("error", problem.message));
    }
    element.removeAttribute("aria-busy");
    busy = false;
  };
  const onsubmit = (event) => {
    event.preventDefault();
    attempt((values) => submit(values).then(() => dialog.close()));
  };
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  };
  const tryOut = async (values) => patch(outcome, h("div.notice.good", await trial[1](values)));

  const element = h(
    "form",
    { onsubmit, onkeydown },
    titleBar(title),
    h("div.body", content),
    outcome,
    h(
      "footer",
      button("Back", () => dialog.close()),
      trial && button(trial[0], () => attempt(tryOut)),
      button(verb, null, { kind, type: "submit" }),
    ),
  );
  const dialog = overlay("modal", title, element);
  element.querySelector("input:not([readonly]), textarea, footer button").focus();
}

export function field(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("small", hint));
}

export function editor(name, text, rows) {
  return h("textarea.code", { name, rows, spellcheck: "false", autocapitalize: "off" }, text);
}

/** `options` maps each value to its label. */
export function select(name, options, chosen) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", { name }, Object.entries(options).map(option));
}
