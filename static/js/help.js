// The list of keys.

import { h } from "./dom.js";
import { showDialog } from "./ui/dialog.js";

const KEYS = {
  "In a grid of images": [
    [["←", "↑", "↓", "→"], "Move"],
    [["S"], "Search for similar images"],
    [["V"], "Open the large view"],
  ],
  Search: [
    [["Ctrl V"], "Search with a copied picture"],
    [["+", "−"], "More or less like this result"],
    [["U"], "Undo the last mark"],
  ],
  Library: [
    [["X"], "Select; with Shift, a range"],
    [["L"], "Label the selection"],
    [["Del"], "Delete the selection"],
  ],
  Teach: [
    [["Enter"], "Give the label typed, or confirm the guess"],
    [["Shift Enter"], "Not the guessed class"],
    [["Alt Enter"], "None of the classes"],
    [["Alt 1", "…"], "Give that label"],
    [["←", "→"], "Undo, skip"],
  ],
};

export function showHelp() {
  const row = ([keys, effect]) =>
    h(
      "div",
      h("dt", effect),
      h(
        "dd",
        keys.map((key) => h("kbd", key)),
      ),
    );
  const groups = Object.entries(KEYS).map(([title, rows]) =>
    h("section", h("h3", title), h("dl", rows.map(row))),
  );
  const reference = h("a", { href: "docs", target: "_blank" }, "API reference");
  showDialog({
    title: "Keys",
    body: [
      h("div.key-help", groups),
      h("p.hint", "All that this page does is in the ", reference, "."),
    ],
  });
}
