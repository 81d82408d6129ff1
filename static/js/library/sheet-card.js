// Labels from and to a spreadsheet. An import is tried first, and applied only on request.

import { apiUrl, post } from "../api.js";
import { announceChange } from "../collection.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { undoLabels } from "../labels.js";
import { button, fileButton, linkButton } from "../ui/controls.js";
import { toast } from "../ui/toast.js";
import { failureList, tally } from "./failures.js";

const MOST_TO_UNDO = 20_000;

export function sheetCard() {
  const report = h("div.stack");

  async function send(file, dryRun) {
    const form = new FormData();
    form.append("file", file);
    fill(report);
    const outcome = await post("labels/import", form, { query: { dry_run: dryRun } });
    const { changed, unchanged, left_out, overwrites, unmatched, ambiguous, alike, previous } =
      outcome;
    const problems = [...unmatched, ...ambiguous].sort((a, b) => a.line - b.line);
    const counts = [
      [changed, dryRun ? "to change" : "changed"],
      [unchanged, "already so"],
      [left_out, "left out"],
    ];
    fill(
      report,
      h("p.outcome", { role: "status" }, tally(counts, "The sheet has no labels.")),
      dryRun &&
        overwrites > 0 &&
        h("p.problem", `${counted(overwrites, "image")} would lose a label.`),
      dryRun && changed > MOST_TO_UNDO && h("p.problem", "That is too many to undo: export first."),
      alike.map((names) => h("p.problem", `These count as different classes: ${names.join(", ")}`)),
      failureList(
        problems.map(({ line, image, reason }) => ({ path: `Line ${line}: ${image}`, reason })),
      ),
      dryRun &&
        changed > 0 &&
        h(
          "div.row",
          button(`Apply ${counted(changed, "label")}`, () => send(file, false), {
            kind: "primary",
          }),
        ),
    );
    if (dryRun) return;
    const undo = () => undoLabels(previous).then((outcome) => (fill(report), outcome));
    toast(`Changed the labels of ${counted(changed, "image")}.`, {
      undo: previous.length > 0 && undo,
    });
    await announceChange();
  }

  return h(
    "section.card.stack",
    h("h2", "Labels in a spreadsheet"),
    h(
      "p.hint",
      "A CSV, .xlsx or .ods file with the columns ",
      h("code", "image"),
      " (a name or key) and ",
      h("code", "label"),
      ".",
    ),
    h(
      "div.row",
      fileButton("Import labels", ([file]) => send(file, true), {
        icon: "upload",
        input: { accept: ".csv,.tsv,.txt,.xlsx,.ods" },
      }),
      linkButton("Export all", apiUrl("export"), { icon: "download", download: "" }),
    ),
    report,
  );
}
