// A modal question.

import { h } from "../dom.js";
import { button } from "./controls.js";

/** Resolves to whether it was accepted. Without `accept`, it can only be closed. */
export function showDialog({ title, body, accept, danger = false }) {
  const cancel = button(accept ? "Cancel" : "Close", () => dialog.close(), { autofocus: !accept });
  const confirm =
    accept && h(`button.button.${danger ? "danger" : "primary"}`, { value: "yes" }, accept);
  const dialog = h(
    "dialog.question",
    { "aria-label": title, onmousedown: (event) => event.target === dialog && dialog.close() },
    h(
      "form",
      { method: "dialog" },
      h("h2", title),
      h("div.stack", body),
      h("div.row.end", cancel, confirm),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
