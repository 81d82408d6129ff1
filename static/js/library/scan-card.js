// Scanning a folder on the server, and how the last scans went.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { on } from "../events.js";
import { dateTime } from "../format.js";
import { isOpen, latestJobs, openJobs, startJob } from "../jobs.js";
import { field } from "../ui/controls.js";
import { jobProgress } from "../ui/progress.js";
import { failureList, tally } from "./failures.js";

const SHOWN_SCANS = 3;
const COUNTS = ["added", "changed", "moved", "removed", "unchanged", "skipped", "failed"];

export function scanCard(signal) {
  const [controls, reports, progress] = [h("div"), h("div.stack"), jobProgress("Scan")];
  const element = h(
    "section.card.stack",
    h("h2", "Scan a folder on the server"),
    h("p.hint", "The files stay where they are, and are only read. Scan again to pick up changes."),
    [controls, progress.element, reports],
  );

  async function drawReports() {
    const jobs = await latestJobs("scan", SHOWN_SCANS, signal);
    progress.show(openJobs("scan")[0]);
    fill(reports, jobs.filter((job) => !isOpen(job)).map(report));
  }
  async function load(mayScan) {
    const [allowed] = await Promise.all([mayScan && get("admin/scan", {}, signal), drawReports()]);
    fill(
      controls,
      allowed ? scanForm(allowed.items) : h("p.hint", "Starting a scan needs an admin key."),
    );
  }
  on(
    "job",
    (job) =>
      job.kind === "scan" && (isOpen(job) ? progress.show(openJobs("scan")[0]) : drawReports()),
    signal,
  );
  return { element, load };
}

function scanForm(folders) {
  if (!folders.length) {
    const [command, setting] = [
      h("code", "lookalike add FOLDER"),
      h("code", "LOOKALIKE_SCAN_ROOTS"),
    ];
    return h(
      "p.hint",
      "No folder is open to scans yet. Run ",
      command,
      " on the server, or list folders in ",
      setting,
      ".",
    );
  }
  const path = h("input", {
    type: "text",
    required: true,
    value: folders[0],
    list: "scan-roots",
    spellcheck: "false",
  });
  const byFolder = h("input", { type: "checkbox" });
  async function onsubmit(event) {
    event.preventDefault();
    await startJob("admin/scan", { path: path.value.trim(), label_folders: byFolder.checked });
  }
  return h(
    "form.stack",
    { onsubmit },
    h("div.row.joined", field("Folder", path), h("button.button", "Scan")),
    h(
      "datalist",
      { id: "scan-roots" },
      folders.map((value) => h("option", { value })),
    ),
    h("label.check", byFolder, "Label unlabelled images by their sub-folder"),
  );
}

function report({ arguments: given, created_at, status, result, error }, index) {
  const counts =
    result &&
    tally(
      COUNTS.map((name) => [result[name], name]),
      "No files",
    );
  const failures = result?.failures ?? [];
  const summary =
    result?.failed > failures.length ? `The first ${failures.length} failures` : "Failures";
  return h(
    "div.scan-report",
    h("p.path", given.path),
    h(error ? "p.problem" : "p.outcome", error ?? counts ?? `The scan was ${status}.`),
    h("p.hint", dateTime(created_at)),
    failures.length > 0 &&
      h("details", { open: index === 0 }, h("summary", summary), failureList(failures)),
  );
}
