// A brief message at the foot of the page.

import { fill, h } from "../dom.js";
import { button, iconButton } from "./controls.js";

const region = document.querySelector(".toasts");
let timer;
region.showPopover();

export function toast(message, { error, undo } = {}) {
  const dismiss = () => fill(region);
  const undoing = undo && button("Undo", () => (dismiss(), undo()), { kind: "quiet" });
  if (document.querySelector("dialog[open]")) {
    // What is shown last lies on top.
    region.hidePopover();
    region.showPopover();
  }
  fill(
    region,
    h(
      error ? "div.toast.failed" : "div.toast",
      h("p", message),
      undoing,
      iconButton("close", "Dismiss", dismiss),
    ),
  );
  clearTimeout(timer);
  timer = setTimeout(dismiss, error || undo ? 12_000 : 4_000);
}
