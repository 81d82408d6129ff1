// A brief message at the foot of the page. One with an Undo stays until the next, or until dismissed.

import { fill, h } from "../dom.js";
import { button, iconButton } from "./controls.js";

const region = document.querySelector(".toasts");
let undoable = null;
region.showPopover();

/**
 * `undo` may resolve to a message of its own. `news` is not the outcome of an action, so it appears
 * beside an Undo and not in its place.
 */
export function toast(message, { error, undo, news } = {}) {
  const dismiss = () => element.remove();
  async function takeBack() {
    try {
      const outcome = await undo();
      toast(typeof outcome === "string" ? outcome : "Undone.");
    } catch (failure) {
      toast(`That was not undone. ${failure.message}`, { error: failure, undo });
    }
  }
  const element = h(
    error ? "div.toast.failed" : "div.toast",
    h("p", message),
    undo && button("Undo", takeBack, { kind: "quiet" }),
    iconButton("close", "Dismiss", dismiss),
  );
  if (document.querySelector("dialog[open]")) {
    // What is shown last lies on top.
    region.hidePopover();
    region.showPopover();
  }
  fill(region, element, news && undoable?.isConnected && undoable);
  if (undo) undoable = element;
  else setTimeout(dismiss, error ? 12_000 : 4_000);
}
