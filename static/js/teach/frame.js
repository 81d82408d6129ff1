// What the two teaching views share: their tabs, the training card and the counts per class.

import { h } from "../dom.js";
import { route } from "../router.js";
import { tabLinks } from "../ui/controls.js";
import { classCard } from "./classes.js";
import { trainingCard } from "./training.js";

const TABS = [
  ["Label next", "#/teach"],
  ["Confirm a class", "#/teach/grid"],
  ["Doubtful labels", "#/teach/doubts"],
];

export function teachFrame(content, signal) {
  const toolbar = h(
    "div.toolbar",
    h("h1", "Teach"),
    h("div.row.end", tabLinks("Teach", TABS, `#${route().path}`)),
  );
  const side = h(
    "aside.stack.loose",
    { "aria-label": "Training and classes" },
    trainingCard(signal),
    classCard(signal),
  );
  return h("div.page.teach", h("section", toolbar, content), side);
}
