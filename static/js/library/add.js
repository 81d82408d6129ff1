// The ways into the collection: uploads, scans and spreadsheets of labels.

import { fill, h } from "../dom.js";
import { libraryHeading } from "./heading.js";
import { keywordCard } from "./keyword-card.js";
import { scanCard } from "./scan-card.js";
import { sheetCard } from "./sheet-card.js";
import { uploadCard } from "./upload-card.js";

export function mount(root, signal) {
  const scans = scanCard(signal);
  const cards = h(
    "div.add-cards",
    h("div.stack.loose", uploadCard(signal), sheetCard(), keywordCard()),
    scans.element,
  );
  fill(root, h("div.page.narrow", libraryHeading("Add images"), cards));
  return scans.load;
}
