// Deleting cannot be undone, so it always asks first.

import { post } from "../api.js";
import { announceChange } from "../collection.js";
import { counted } from "../format.js";
import { showDialog } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";

/** Resolves to whether they were deleted. */
export function confirmAndDelete(images) {
  const what = counted(images.length, "image");
  const body =
    "An uploaded file is erased for good. A scanned file stays on its disk, but leaves the collection and later scans.";
  async function act() {
    await post("images/delete", { ids: images.map(({ id }) => id) });
    toast(`Deleted ${what}.`);
    await announceChange();
  }
  return showDialog({ title: `Delete ${what}?`, body, accept: "Delete", danger: true, act });
}
