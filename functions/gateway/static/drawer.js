// The task that the address names, over whatever page is open.

import { overlay, titleBar } from "./dialogs.js";
import { h } from "./dom.js";
import { go, here } from "./route.js";
import { showTask } from "./task.js";

export function showDrawer(id, signal) {
  const content = h("div.content");
  const dialog = overlay("drawer", "Task", titleBar("Task"), content);
  dialog.onpointerdown = (event) => event.target === dialog && dialog.close();
  dialog.addEventListener("close", () => go(here({ task: null })), { signal });
  signal.addEventListener("abort", () => dialog.close());
  showTask(content, id, signal);
}
