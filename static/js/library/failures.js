// The files or rows that something could not use, each with its reason.

import { h } from "../dom.js";
import { number } from "../format.js";
import { shortList } from "../ui/controls.js";

export function failureList(failures) {
  const row = ({ path, reason }) => h("li", h("span.path", path), h("span.problem", reason));
  return failures.length > 0 && shortList(h("ul.failures"), failures, row, 8);
}

/** "3 added, 1 failed", from [count, wording] pairs; zeros are left out. */
export function tally(pairs, otherwise) {
  return (
    pairs
      .filter(([count]) => count)
      .map(([count, wording]) => `${number(count)} ${wording}`)
      .join(", ") || otherwise
  );
}
