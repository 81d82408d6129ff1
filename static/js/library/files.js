// Turns what was picked or dropped into a list of `{ file, path }`.

export const pickedFiles = (files) =>
  [...files].map((file) => ({ file, path: file.webkitRelativePath || file.name }));

/** Must be called during the drop event, after which the browser withdraws the entries. */
export async function droppedFiles(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return pickedFiles(transfer.files);
  return (await Promise.all(entries.map(filesBelow))).flat();
}

async function filesBelow(entry) {
  if (entry.isFile)
    return [{ file: await new Promise(entry.file.bind(entry)), path: entry.fullPath.slice(1) }];
  const reader = entry.createReader();
  const found = [];
  // A reader gives a hundred entries at a time.
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length;) {
    found.push(await Promise.all(some.map(filesBelow)));
  }
  return found.flat(2);
}

// Hidden files, sidecars, and the thumbnail caches and bins of Synology and QNAP.
const HOUSEKEEPING =
  /\/\.|\/(@eadir|@recycle|@recently-snapshot|@__thumb|#recycle|#snapshot|__macosx)\/|\/(thumbs\.db|desktop\.ini)$|\.(xmp|aae)$/i;

/** A folder also holds videos, notes and housekeeping, which nobody means to send. */
export function isClutter({ file, path }) {
  const otherKind = /^(video|audio|text)\/|\/(pdf|json|zip|xml)$/.test(file.type);
  return path.includes("/") && (otherKind || HOUSEKEEPING.test(path));
}
