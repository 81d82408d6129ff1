// The upload queue. It carries on while other views are open.

import { post } from "../api.js";
import { announceChange } from "../collection.js";
import { emit } from "../events.js";
import { isClutter } from "./files.js";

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
  unsent: [],
  labelledIds: Object.create(null),
});

export const uploads = { running: false, ...freshTally() };
/** How the next files are labelled: by "none", "folders" or "one". */
export const labelling = { by: "none", label: "" };
const waiting = [];

addEventListener("beforeunload", (event) => uploads.running && event.preventDefault());

export function upload(files) {
  const wanted = files.filter((each) => !isClutter(each));
  // The server sees a few files at a time, but needs the whole tree to choose the labels.
  const folders = new Set(wanted.map(({ path }) => path.split("/").slice(0, -1).join("/")));
  const fields = {
    none: {},
    one: { label: labelling.label },
    folders: { label_folders: true, folders: JSON.stringify([...folders]) },
  }[labelling.by];
  const entries = wanted.map((each) => ({ ...each, fields }));
  return enqueue(entries, files.length - wanted.length);
}

export const retryFailures = () => carryOn(uploads.failures);
export const sendTheRest = () => carryOn(uploads.unsent);

export function cancelUploads() {
  uploads.total -= waiting.length;
  uploads.unsent = uploads.unsent.concat(waiting.splice(0));
  emit("upload");
}

/** Sends these entries of the last upload, whose tally goes on. */
function carryOn(entries) {
  if (entries === uploads.failures) uploads.total = uploads.done -= entries.length;
  return enqueue(entries.splice(0), 0, uploads);
}

async function enqueue(entries, skipped, tally = freshTally()) {
  if (!uploads.running) Object.assign(uploads, tally);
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
    const misfit = waiting
      .slice(0, BATCH_FILES)
      .findIndex(
        ({ file, fields }) => fields !== waiting[0].fields || (bytes += file.size) > BATCH_BYTES,
      );
    await send(waiting.splice(0, misfit < 0 ? BATCH_FILES : misfit || 1));
  }
}

async function send(batch) {
  const form = new FormData();
  for (const { file, path } of batch) form.append("files", file, path);
  for (const field of Object.entries(batch[0].fields)) form.append(...field);
  try {
    const { items, labelled_ids } = await post("images", form);
    for (const [label, ranges] of Object.entries(labelled_ids))
      (uploads.labelledIds[label] ??= []).push(...ranges);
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
