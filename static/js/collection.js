// The collection's counts, and the changes that several views make to it.

import { get } from "./api.js";
import { emit } from "./events.js";
import { may } from "./session.js";

export const status = { images: 0, labelled: 0, classes: [], model: null, folders: [] };
// Answers can overtake each other; an older one must not replace a newer.
const reads = { asked: 0, applied: 0 };

export async function refreshStatus() {
  if (!may("read")) return;
  const read = ++reads.asked;
  const answer = await get("status");
  if (read < reads.applied) return;
  reads.applied = read;
  const before = new Map(status.classes.map(({ id, name }) => [id, name]));
  Object.assign(status, answer);
  // An answer that gave a class's old name would bring that class back.
  for (const { id, name } of status.classes)
    if ((before.get(id) ?? name) !== name) emit("renamed", { old: before.get(id), name });
  emit("status");
}

/** The change itself has succeeded, even if the counts cannot be read just now. */
export async function announceChange() {
  await refreshStatus().catch(() => {});
  emit("changed");
}

/** Classes made one after another get distant hues, and each keeps its own. */
export function hueOf(label) {
  const seed =
    status.classes.find(({ name }) => name === label)?.id ??
    [...label].reduce((sum, letter) => sum + letter.codePointAt(0), 0);
  return Math.round(127.5 + seed * 137.5) % 360;
}
