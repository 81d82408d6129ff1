// A version's held-out scores, beside no learning.

import { h } from "../dom.js";
import { percent } from "../format.js";
import { meter } from "../ui/controls.js";

const RIVALS = { model: "This version", no_learning: "No learning" };
const MEASURES = [
  ["accuracy", "Accuracy", "Held-out images that were given the right class.", percent],
  [
    "map",
    "Search quality",
    "Mean average precision: 1 puts a query's whole class first.",
    (value) => value.toFixed(2),
  ],
];

export function scoreCards(scores) {
  return h(
    "div.scores",
    MEASURES.filter(([measure]) => typeof scores.model[measure] === "number").map((measure) =>
      scoreCard(scores, measure),
    ),
  );
}

function scoreCard(scores, [measure, title, meaning, format]) {
  const rows = Object.entries(RIVALS)
    .filter(([rival]) => typeof scores[rival]?.[measure] === "number")
    .map(([rival, name]) => {
      const value = scores[rival][measure];
      return h(
        rival === "model" ? "li.ours" : "li",
        h("span", name),
        meter(value),
        h("span.amount", format(value)),
      );
    });
  return h(
    "section.card.stack",
    h(
      "div.row.joined",
      h("div", h("h2", title), h("p.hint", meaning)),
      h("strong.figure", format(scores.model[measure])),
    ),
    h("ul.comparison", rows),
  );
}
