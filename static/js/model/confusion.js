// The confusion matrix: a row for each true class, a column for each answer.

import { h, phone } from "../dom.js";
import { number } from "../format.js";
import { labelChip } from "../ui/controls.js";

const MOST_CLASSES = 100;
const MIX_UPS = 6;

const sum = (counts) => counts.reduce((total, count) => total + count, 0);

export function confusionMatrix({ classes, confusion }) {
  const shown = mostConfused(confusion);
  const columns = [...shown, classes.length];
  const nameOf = (index) => classes[index] ?? "No class";
  const heading = (index, scope) => h("th", { scope }, h("span.name", nameOf(index)));

  function cell(truth, answer) {
    const count = confusion[truth][answer];
    if (!count) return h("td");
    const share = count / sum(confusion[truth]);
    const attributes = {
      style: { "--share": share },
      title: `${nameOf(truth)} taken for ${nameOf(answer)}: ${count}`,
    };
    return h(truth === answer ? "td.right" : "td.wrong", attributes, number(count));
  }

  const table = h(
    shown.length > (phone.matches ? 5 : 12) ? "table.confusion.dense" : "table.confusion",
    h(
      "thead",
      h(
        "tr",
        h("td"),
        columns.map((answer) => heading(answer, "col")),
      ),
    ),
    h(
      "tbody",
      shown.map((truth) =>
        h(
          "tr",
          heading(truth, "row"),
          columns.map((answer) => cell(truth, answer)),
        ),
      ),
    ),
  );
  return [
    h("div.scroller", { tabindex: 0, role: "group", "aria-label": "Confusion matrix" }, table),
    shown.length < classes.length &&
      h("p.hint", `The ${shown.length} most confused of ${classes.length} classes.`),
  ];
}

/** The commonest mistakes: where more labels would help the most. */
export function mixUps({ classes, confusion }) {
  const mistakes = confusion.flatMap((row, truth) =>
    classes.flatMap((_, answer) =>
      answer !== truth && row[answer] ? { truth, answer, count: row[answer] } : [],
    ),
  );
  if (!mistakes.length) return null;
  const entry = ({ truth, answer, count }) =>
    h(
      "li.row.joined",
      labelChip(classes[truth]),
      h("span.hint", "as"),
      labelChip(classes[answer]),
      h("span.amount", number(count)),
    );
  return h(
    "ul.stack.mix-ups",
    mistakes
      .sort((a, b) => b.count - a.count)
      .slice(0, MIX_UPS)
      .map(entry),
  );
}

function mostConfused(confusion) {
  const errors = confusion.map(
    (row, index) => sum(row) + sum(confusion.map((other) => other[index])) - 2 * row[index],
  );
  const order = [...errors.keys()].sort((a, b) => errors[b] - errors[a]);
  return order.slice(0, MOST_CLASSES).sort((a, b) => a - b);
}
