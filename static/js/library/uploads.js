// The upload queue. It carries on while other views are open.

import { post } from "../api.js";
import { announceChange } from "../collection.js";
import { emit } from "../events.js";
import { folderLabels, isClutter } from "./files.js";

const BATCH_FILES = 16;
const BATCH_BYTES = 24e6;
const BATCHES_AT_ONCE = 2;
const BUSY_PAUSE_MS = 1000;

const freshTally = () => ({
  total: 0,
  done: 0,
  created: 0,
  exists: 0,
  updated: 0,
  skipped: 0,
  failures: [],
});

export const uploads = { running: false, ...freshTally() };
/** How the next files are labelled: by "none", "folders" or "one". */
export const labelling = { by: "none", label: "" };
const waiting = [];

addEventListener("beforeunload", (event) => uploads.running && event.preventDefault());

export function upload(files) {
  const wanted = files.filter((each) => !isClutter(each));
  const byFolder = labelling.by === "folders" && folderLabels(wanted);
  const label = labelling.by === "one" ? labelling.label : "";
  const entries = wanted.map((each, index) => ({
    ...each,
    label: byFolder ? byFolder[index] : label,
  }));
  return enqueue(entries, files.length - wanted.length);
}

export const retryFailures = () => enqueue(uploads.failures, 0);

export function cancelUploads() {
  uploads.total -= waiting.splice(0).length;
  emit("upload");
}

async function enqueue(entries, skipped) {
  if (!uploads.running) Object.assign(uploads, freshTally());
  for (const entry of entries) waiting.push(entry);
  uploads.total += entries.length;
  uploads.skipped += skipped;
  if (uploads.running) return;
  uploads.running = true;
  emit("upload");
  while (waiting.length) await Promise.all(Array.from({ length: BATCHES_AT_ONCE }, drain));
  uploads.running = false;
  emit("upload");
  await announceChange();
}

async function drain() {
  while (waiting.length) {
    let bytes = 0;
    const fitting = waiting
      .slice(0, BATCH_FILES)
      .filter(({ file }) => (bytes += file.size) <= BATCH_BYTES);
    await send(waiting.splice(0, fitting.length || 1));
  }
}

async function send(batch) {
  const form = new FormData();
  for (const { file, path, label } of batch) {
    form.append("files", file, path);
    form.append("label", label);
  }
  try {
    const { items } = await post("images", form);
    items.forEach((receipt, index) => record(batch[index], receipt));
  } catch (error) {
    if (error.status === 429) {
      await new Promise((resolve) => setTimeout(resolve, BUSY_PAUSE_MS));
      return send(batch);
    }
    // One file can spoil a request, and a proxy may allow only small ones.
    if (batch.length > 1 && [0, 413, 422].includes(error.status)) {
      for (const entry of batch) await send([entry]);
      return;
    }
    for (const entry of batch)
      record(entry, { status: "failed", error: error.message.replace(`${entry.path}: `, "") });
  }
}

function record(entry, { status, error }) {
  if (status === "failed") uploads.failures.push({ ...entry, reason: error });
  else uploads[status]++;
  uploads.done++;
  emit("upload");
}
