// How a scan went.

import { h } from "../dom.js";
import { dateTime } from "../format.js";
import { failureList, tally } from "./failures.js";
import { givenLabels } from "./given-labels.js";

const COUNTS = {
  added: "added",
  changed: "changed",
  moved: "moved",
  removed: "removed",
  unchanged: "unchanged",
  left_out: "left out",
  ignored: "ignored",
  skipped: "skipped",
  failed: "failed",
  remaining: "not read yet",
};

export function scanReport({ arguments: given, created_at, status, result, error }, index) {
  const counts = Object.entries(COUNTS).map(([name, wording]) => [result?.[name], wording]);
  const outcome =
    status === "cancelled"
      ? `Cancelled${result ? `: ${tally(counts, "nothing was read")}` : ""}. Scan again for the rest.`
      : tally(counts, "No files");
  const kinds = Object.entries(result?.skipped_kinds ?? {}).map(([kind, count]) => [count, kind]);
  const failures = result?.failures ?? [];
  const summary =
    result?.failed > failures.length ? `The first ${failures.length} failures` : "Failures";
  return h(
    "div.scan-report",
    h("p.path", given.path),
    h(error ? "p.problem" : "p.outcome", error ?? outcome),
    kinds.length > 0 && h("p.hint", `Skipped: ${tally(kinds)}`),
    givenLabels(result?.labelled_ids ?? {}),
    h("p.hint", dateTime(created_at)),
    failures.length > 0 &&
      h("details", { open: index === 0 }, h("summary", summary), failureList(failures)),
  );
}
