// The labels that a scan or an upload took from folders' names, and taking them off again.

import { h } from "../dom.js";
import { saveWithUndo } from "../labels.js";
import { button } from "../ui/controls.js";
import { tally } from "./failures.js";

const idsIn = (ranges) =>
  ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, n) => first + n));

/** `given` has each label's ranges of ids. */
export function givenLabels(given) {
  const labels = Object.entries(given).map(([name, ranges]) => [name, idsIn(ranges)]);
  if (!labels.length) return null;
  const remove = () =>
    saveWithUndo(
      labels.flatMap(([name, ids]) => ids.map((id) => ({ id, remove_labels: [name] }))),
      (what) => `Took those labels off ${what}.`,
    );
  return h(
    "div.row",
    h("p.hint", `Labelled: ${tally(labels.map(([name, ids]) => [ids.length, `“${name}”`]))}`),
    button("Take them off", remove, { icon: "undo", kind: "quiet" }),
  );
}
