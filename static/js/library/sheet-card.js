// Labels from and to a spreadsheet. An import is tried first, and applied only on request.

import { apiUrl, post } from "../api.js";
import { announceChange } from "../collection.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { undoLabels } from "../labels.js";
import { button, field, fileButton, linkButton } from "../ui/controls.js";
import { toast } from "../ui/toast.js";
import { failureList, tally } from "./failures.js";

const MOST_TO_UNDO = 20_000;
const LAYOUT = { image_column: "Image column", label_column: "Label column", sheet: "Sheet" };

export function sheetCard() {
  const report = h("div.stack");
  const fields = Object.entries(LAYOUT).map(([name, title]) =>
    field(title, h("input", { type: "text", name })),
  );
  // A report holds for the columns with which it was made.
  const layout = h("form.stack", { oninput: () => fill(report) }, fields);
  const options = h("details", h("summary", "Other headers"), layout);

  async function send(file, dryRun) {
    const form = new FormData();
    form.append("file", file);
    fill(report);
    document.querySelector(".toast.failed")?.remove();
    const query = { ...Object.fromEntries(new FormData(layout)), dry_run: dryRun };
    const outcome = await post("labels/import", form, { query }).catch((error) => {
      options.open ||= error.status === 422;
      throw error;
    });
    const { changed, unchanged, left_out, overwrites, unmatched, ambiguous, alike, previous } =
      outcome;
    const problems = [...unmatched, ...ambiguous].sort((a, b) => a.line - b.line);
    const counts = [
      [changed, dryRun ? "to change" : "changed"],
      [unchanged, "unchanged"],
      [left_out, "left out"],
    ];
    fill(
      report,
      h("p.outcome", { role: "status" }, tally(counts, "The sheet has no labels.")),
      dryRun &&
        overwrites > 0 &&
        h("p.problem", `${counted(overwrites, "image")} would lose a label.`),
      dryRun && changed > MOST_TO_UNDO && h("p.problem", "That is too many to undo: export first."),
      Object.entries(outcome.renamed).map(([old, name]) =>
        h("p.hint", `“${old}” counts as “${name}”, to which it was renamed.`),
      ),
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
    options,
    report,
  );
}
