// Changing labels, and undoing that.

import { ApiError, request } from "./api.js";
import { announceChange } from "./collection.js";
import { counted } from "./format.js";
import { toast } from "./ui/toast.js";

const AT_ONCE = 1000;

export const undoItems = (answers) =>
  answers
    .filter(({ previous }) => previous)
    .map(({ id, previous, version }) => ({ id, ...previous, if_version: version, undo: true }));

/**
 * `items` are those of PATCH /images. Resolves, once they are stored, to the items that undo them.
 * Images that were deleted meanwhile are left out of those. An error has the `previous` so far.
 * `conflicts` receives the answers for the images that are no longer at their `if_version`.
 */
export async function saveLabels(items, conflicts = []) {
  const previous = [];
  try {
    for (let start = 0; start < items.length; start += AT_ONCE) {
      const body = { items: items.slice(start, start + AT_ONCE) };
      const answers = (await request("PATCH", "images", { body })).items;
      previous.push(...undoItems(answers));
      conflicts.push(...answers.filter(({ status }) => status === "conflict"));
      const refusal = answers.find(({ status }) => status === "failed");
      if (refusal && !previous.length) throw new ApiError(422, refusal.error);
    }
    if (items.length && !previous.length && !conflicts.length)
      throw new ApiError(404, "That has been deleted.");
    return previous;
  } catch (error) {
    throw Object.assign(error, { previous });
  } finally {
    if (previous.length || conflicts.length) announceChange();
  }
}

/** Leaves the images that were changed meanwhile. If there are some, resolves to words on that. */
export async function undoLabels(items) {
  const conflicts = [];
  const undone = await saveLabels(items, conflicts);
  if (!conflicts.length) return null;
  const left = `${counted(conflicts.length, "image")} had been changed since`;
  return undone.length ? `Undone, except where ${left}.` : `Nothing was undone: ${left}.`;
}

/** Saves, then offers Undo. `report` gets the number of images reached, in words, and their items. */
export async function saveWithUndo(items, report, afterUndo) {
  const undoing = (previous) => async () => {
    const outcome = await undoLabels(previous);
    await afterUndo?.();
    return outcome;
  };
  try {
    const previous = await saveLabels(items);
    toast(report(counted(previous.length, "image"), previous), { undo: undoing(previous) });
  } catch (error) {
    if (!error.previous?.length) throw error;
    const done = `Stopped after ${counted(error.previous.length, "image")}.`;
    toast(`${done} ${error.message}`, { error, undo: undoing(error.previous) });
  }
}
