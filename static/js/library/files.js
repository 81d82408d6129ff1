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

/** A folder also holds videos, notes and hidden files, which nobody means to send. */
export function isClutter({ file, path }) {
  const hidden = /\/[.@]|\/(thumbs\.db|desktop\.ini)$|\.(xmp|aae)$/i.test(path);
  return (
    path.includes("/") && (hidden || /^(video|audio|text)\/|\/(pdf|json|zip|xml)$/.test(file.type))
  );
}

/** Each file's first folder; or its second, if one folder was chosen that holds the classes. */
export function folderLabels(files) {
  const folders = files.map(({ path }) => path.split("/").slice(0, -1));
  const wrapped =
    folders.every(([top]) => top === folders[0][0]) && folders.some((each) => each.length > 1);
  return folders.map((each) => each[wrapped ? 1 : 0] ?? "");
}
