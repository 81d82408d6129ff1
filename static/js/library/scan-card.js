// Scanning a folder on the server, and scanning it again.

import { get, post } from "../api.js";
import { announceChange } from "../collection.js";
import { fill, h, refill } from "../dom.js";
import { on } from "../events.js";
import { counted } from "../format.js";
import { isOpen, latestJobs, openJobs, startJob } from "../jobs.js";
import { link } from "../router.js";
import { may } from "../session.js";
import { button, field, iconButton } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";
import { jobProgress } from "../ui/progress.js";
import { toast } from "../ui/toast.js";
import { scanReport } from "./scan-report.js";

const SHOWN_SCANS = 3;

export function scanCard(signal) {
  const [folders, controls, reports] = [h("ul.listing"), h("div"), h("div.stack")];
  const progress = jobProgress("Scan");
  const element = h(
    "section.card.stack",
    h("h2", "Scan a folder on the server"),
    h("p.hint", "The files stay where they are, and are only read."),
    [folders, controls, progress.element, reports],
    may("admin") && h("a", { href: "#/library/left-out" }, "What scans leave out"),
  );

  async function draw() {
    const [jobs, roots] = await Promise.all([
      latestJobs("scan", SHOWN_SCANS, signal),
      may("admin") && get("admin/roots", {}, signal),
    ]);
    progress.show(openJobs("scan")[0]);
    refill(folders, roots && roots.items.map(scannedFolder));
    refill(reports, jobs.filter((job) => !isOpen(job)).map(scanReport));
    return roots.items;
  }
  async function load() {
    const [allowed, roots] = await Promise.all([
      may("admin") && get("admin/scan", {}, signal),
      draw(),
    ]);
    fill(
      controls,
      allowed ? scanForm(allowed.items, roots) : h("p.hint", "Starting a scan needs an admin key."),
    );
  }
  on("job", (job) => job.kind === "scan" && progress.show(openJobs("scan")[0]), signal);
  on("changed", draw, signal);
  return { element, load };
}

function scannedFolder({ path, folder, images, label_folders }) {
  const again = () => startJob("admin/scan", { path, label_folders });
  async function act() {
    await post("admin/forget", { path });
    // It is listed nowhere from now on.
    toast(`Forgot ${path}.`, { undo: again });
    await announceChange();
  }
  const body = `Its ${counted(images, "image")} leave the collection, and stay on their disk. The labels are kept for when it is scanned again.`;
  const forget = () => showDialog({ title: `Forget ${path}?`, body, accept: "Forget", act });
  return h(
    "li",
    h(
      "div",
      h("a.path", { href: link("/library", { folder }) }, path),
      h("p.hint", counted(images, "image"), label_folders && ", labelled by folder"),
    ),
    button("Scan again", again, { "aria-label": `Scan again: ${path}` }),
    iconButton("close", `Forget ${path}`, forget),
  );
}

function scanForm(allowed, scanned) {
  if (!allowed.length) {
    return h(
      "p.hint",
      ["No folder is open to scans yet. Run ", h("code", "lookalike add FOLDER")],
      [" on the server, or list folders in ", h("code", "LOOKALIKE_SCAN_ROOTS"), "."],
    );
  }
  // Once something has been scanned, the top folder is seldom what is meant.
  const value = scanned.length ? "" : allowed[0];
  const path = h("input", {
    type: "text",
    required: true,
    value,
    placeholder: `${allowed[0]}/…`,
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
      allowed.map((value) => h("option", { value })),
    ),
    h("label.check", byFolder, "Label unlabelled images by their folders"),
  );
}
