// A brief message at the foot of the page. One with an Undo stays until the next, or until dismissed.

import { fill, h } from "../dom.js";
import { button, iconButton } from "./controls.js";

const region = document.querySelector(".toasts");
let timer;
region.showPopover();

export function toast(message, { error, undo } = {}) {
  const dismiss = () => element.remove();
  async function takeBack() {
    try {
      await undo();
      toast("Undone.");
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
  fill(region, element);
  clearTimeout(timer);
  if (!undo) timer = setTimeout(dismiss, error ? 12_000 : 4_000);
}
