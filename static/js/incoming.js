// Files that are dropped or pasted anywhere on the page: a query, or images to add.

import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { droppedFiles, pickedFiles } from "./library/files.js";
import { upload } from "./library/uploads.js";
import { go, route } from "./router.js";
import { searchByPicture } from "./search/pictures.js";
import { may } from "./session.js";
import { showDialog } from "./ui/dialog.js";
import { icon } from "./ui/icons.js";
import { toast } from "./ui/toast.js";

// Anywhere else, a picture is a query, and nothing is added without asking.
const adds = () => may("write") && ["/library", "/library/add"].includes(route().path);

export function acceptIncomingFiles() {
  const veil = document.body.appendChild(h("div.drop-veil", { hidden: true }));
  let depth = 0;
  const onFileDrag = (type, react) =>
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      react?.(event.dataTransfer);
      veil.hidden = depth <= 0;
    });

  onFileDrag("dragover");
  onFileDrag("dragleave", () => depth--);
  onFileDrag("dragenter", () => {
    if (depth++) return;
    fill(
      veil,
      icon(adds() ? "upload" : "search"),
      adds() ? "Drop to add to the library" : "Drop to search",
    );
  });
  onFileDrag("drop", async (transfer) => {
    depth = 0;
    await receive(adds(), await droppedFiles(transfer));
  });
  addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    // Spreadsheets copy a picture of the cells along with their text.
    if (!files.length || (event.target.closest?.("input") && types.includes("text/plain"))) return;
    event.preventDefault();
    receive(adds() && route().path === "/library/add", pickedFiles(files));
  });
}

async function receive(adding, files) {
  if (!files.length) return toast("There are no files in that.");
  if (!adding && files.length === 1) return searchByPicture(files[0].file);
  if (!may("write")) return toast("A search takes one picture at a time.");
  const question = { title: `Add ${counted(files.length, "file")} to the library?`, accept: "Add" };
  if (
    !adding &&
    !(await showDialog({ ...question, body: "To search, give one picture at a time." }))
  )
    return;
  if (route().path !== "/library/add") go("#/library/add");
  upload(files);
}
