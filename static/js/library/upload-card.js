// Choosing files to upload, and how that went.

import { fill, h } from "../dom.js";
import { on } from "../events.js";
import { number } from "../format.js";
import {
  button,
  field,
  fileButton,
  labelInput,
  linkButton,
  select,
  typedLabel,
} from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { progressBar } from "../ui/progress.js";
import { failureList, tally } from "./failures.js";
import { pickedFiles } from "./files.js";
import { givenLabels } from "./given-labels.js";
import {
  cancelUploads,
  labelling,
  retryFailures,
  sendTheRest,
  upload,
  uploads,
} from "./uploads.js";

const WAYS = [
  ["none", "Leave them unlabelled"],
  ["folders", "By their folders' names"],
  ["one", "Give all one label"],
];

export function uploadCard(signal) {
  const progress = progressBar("Upload", cancelUploads);
  const report = h("div.stack");
  function draw() {
    progress.element.hidden = !uploads.running;
    progress.update(
      uploads.done / uploads.total || 0,
      `${number(uploads.done)} of ${number(uploads.total)} files`,
    );
    fill(report, uploads.total + uploads.skipped + uploads.unsent.length > 0 && outcome());
  }
  on("upload", draw, signal);
  // A choice that is out of sight must not label what is dropped elsewhere later.
  signal.addEventListener("abort", () => (labelling.by = "none"));
  draw();
  return h(
    "section.card.stack",
    h("h2", "Upload"),
    labelChoice(),
    dropZone(),
    progress.element,
    report,
  );
}

function dropZone() {
  const send = (files) => upload(pickedFiles(files));
  return h(
    "div.drop-zone",
    h("span.emblem", icon("upload")),
    h("p.pointer-only", "Drop pictures or whole folders here"),
    h(
      "div.row",
      fileButton("Choose files", send, {
        icon: "image",
        kind: "primary",
        input: { multiple: true },
      }),
      fileButton("Choose a folder", send, { icon: "folder", input: { webkitdirectory: true } }),
    ),
  );
}

function labelChoice() {
  const [input, list] = labelInput({ value: labelling.label, oninput: update });
  const ways = select(WAYS, labelling.by, { onchange: update });
  const named = field("Label", input);
  function update() {
    Object.assign(labelling, { by: ways.value, label: typedLabel(input) ?? "" });
    named.hidden = labelling.by !== "one";
  }
  update();
  return h("div.pair", field("Label the new images", ways), named, list);
}

function outcome() {
  const { running, created, exists, updated, skipped, failures, unsent } = uploads;
  const counts = [
    [created, "added"],
    [updated, "relabelled"],
    [exists, "already here"],
    [skipped, "skipped (not pictures)"],
    [failures.length, "failed"],
    [unsent.length, "not sent (cancelled)"],
  ];
  const next = [
    created + exists + updated > 0 && [
      linkButton("See them", "#/library", { kind: "primary" }),
      linkButton("Teach your categories", "#/teach"),
    ],
    unsent.length > 0 && button("Send the rest", sendTheRest, { kind: "quiet" }),
    failures.length > 0 && button("Retry the failed", retryFailures, { kind: "quiet" }),
  ];
  return [
    h("p.outcome", { role: running ? null : "status" }, tally(counts, "")),
    !running && givenLabels(uploads.labelledIds),
    failureList(failures),
    !running && h("div.row", next),
  ];
}
