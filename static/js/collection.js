// The collection's counts, and the changes that several views make to it.

import { get, post } from "./api.js";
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
  Object.assign(status, answer);
  emit("status");
}

export async function announceChange() {
  await refreshStatus();
  emit("changed");
}

/** `items` are `{ id, label }`; a null label clears. */
export async function saveLabels(items) {
  await post("labels", { items: items.map(({ id, label }) => ({ id, label })) });
  await announceChange();
}

/** Neighbours in the alphabet get distant hues. */
export function hueOf(label) {
  const place = status.classes.findIndex(({ name }) => name === label);
  const seed =
    place >= 0 ? place : [...label].reduce((sum, letter) => sum + letter.codePointAt(0), 0);
  return Math.round(265 + seed * 137.5) % 360;
}
