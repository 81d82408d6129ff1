// Deleting cannot be undone, so it always asks first.

import { post } from "../api.js";
import { announceChange } from "../collection.js";
import { counted } from "../format.js";
import { showDialog } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";

/** Resolves to whether they were deleted. `first` runs once the person has agreed. */
export async function confirmAndDelete(images, first) {
  const what = counted(images.length, "image");
  const body =
    "An uploaded file is erased for good. A scanned file stays on its disk, but leaves the collection and later scans.";
  if (!(await showDialog({ title: `Delete ${what}?`, body, accept: "Delete", danger: true })))
    return false;
  await first?.();
  await post("images/delete", { ids: images.map(({ id }) => id) });
  toast(`Deleted ${what}.`);
  await announceChange();
  return true;
}
