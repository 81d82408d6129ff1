// A modal question.

import { ApiError } from "../api.js";
import { fill, h } from "../dom.js";
import { button } from "./controls.js";

/**
 * Resolves to whether it was accepted. Without `accept`, it can only be closed.
 * Accepting runs `act` first. If the server refuses that, the dialog stays open and says why.
 */
export function showDialog({ title, body, accept, act, danger = false }) {
  const cancel = button(accept ? "Cancel" : "Close", () => dialog.close(), { autofocus: !accept });
  const confirm = accept && h(`button.button.${danger ? "danger" : "primary"}`, accept);
  const problem = h("p.problem", { role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.ariaBusy) return;
    confirm.ariaBusy = "true";
    cancel.disabled = true;
    try {
      await act?.();
      dialog.close("yes");
    } catch (error) {
      if (!(error instanceof ApiError && dialog.open)) throw error;
      fill(problem, error.message);
    } finally {
      confirm.ariaBusy = null;
      cancel.disabled = false;
    }
  }
  // The second half of the double click that opened it lands on the backdrop.
  const onmousedown = (event) => event.target === dialog && event.detail < 2 && cancel.click();
  const dialog = h(
    "dialog.question",
    { "aria-label": title, onmousedown },
    h(
      "form",
      { onsubmit },
      h("h2", title),
      h("div.stack", body, problem),
      h("div.row.end", cancel, confirm),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  // Back shows other images, which the question was not about.
  const leave = () => dialog.close();
  addEventListener("popstate", leave);
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      removeEventListener("popstate", leave);
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
