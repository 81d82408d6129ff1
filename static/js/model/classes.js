// How well each class is guessed, and how sure those figures are.

import { h } from "../dom.js";
import { number, percent } from "../format.js";
import { link } from "../router.js";
import { may } from "../session.js";
import { labelChip } from "../ui/controls.js";

export function classTable(classes) {
  const titles = ["Class", "Labels", "Precision", "Recall"];
  return (
    classes.length > 0 &&
    h(
      "table.per-class",
      h(
        "thead",
        h(
          "tr",
          titles.map((title) => h("th", { scope: "col" }, title)),
        ),
      ),
      h("tbody", classes.map(row)),
    )
  );
}

function row({ label, labels, precision, recall, needs_labels }) {
  const more = may("write")
    ? h("a", { href: link("/teach/grid", { class: label }) }, "Label more")
    : h("span.hint", "Needs more");
  return h(
    "tr",
    h("th", { scope: "row" }, labelChip(label)),
    h("td", h("div.row", h("span", number(labels)), needs_labels && more)),
    [precision, recall].map(estimate),
  );
}

function estimate(figure) {
  if (!figure) return h("td.hint", "Too few labels");
  const { value, low, high } = figure;
  const style = { "--low": low, "--value": value, "--high": high };
  return h(
    "td",
    h("strong", percent(value)),
    h("span.hint", ` ${Math.round(100 * low)}–${percent(high)}`),
    h("span.interval", { style }),
  );
}
