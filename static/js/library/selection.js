// Selecting many images, and the bar that labels or deletes them.

import { saveLabels } from "../collection.js";
import { fill, h } from "../dom.js";
import { counted, number } from "../format.js";
import { button, field, iconButton, labelInput, typedLabel } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";
import { onKeys } from "../ui/keys.js";
import { tileButton } from "../ui/tile.js";
import { toast } from "../ui/toast.js";
import { confirmAndDelete } from "./deleting.js";

export class Selection {
  #chosen = new Map();
  #last = null;
  #gallery;
  #count = h("strong", { role: "status" });
  bar;

  /** `everything()` fetches all the images of the listing, shown or not. */
  constructor(gallery, everything, signal) {
    this.#gallery = gallery;
    const all = async () => this.#set(await everything(), true);
    const [label, remove, clear] = [() => this.#label(), () => this.#delete(), () => this.clear()];
    this.bar = h(
      "div.selection-bar",
      { hidden: true, role: "group", "aria-label": "Selection" },
      iconButton("close", "Clear the selection", clear),
      this.#count,
      button("All", all, { kind: "quiet", "aria-label": "Select all" }),
      button("Label", label, { icon: "tag", kind: "primary", key: "L" }),
      iconButton("trash", "Delete", remove),
    );
    onKeys({ l: label, Delete: remove, Escape: clear, "Ctrl+a": all }, signal);
  }

  get active() {
    return this.#chosen.size > 0;
  }

  checkbox(image) {
    const box = tileButton(
      "check",
      "Select",
      (event) => this.toggle(image, event),
      "on-picture.select",
    );
    box.ariaPressed = this.#chosen.has(image.id);
    if (this.#chosen.has(image.id)) this.#chosen.set(image.id, image); // Undo needs its latest label
    return box;
  }

  /** With Shift, everything since the last one follows suit. */
  toggle(image, { shiftKey }) {
    const { images } = this.#gallery;
    const [here, last] = [image, this.#last].map((each) =>
      images.findIndex(({ id }) => id === each?.id),
    );
    const range =
      shiftKey && last >= 0
        ? images.slice(Math.min(here, last), Math.max(here, last) + 1)
        : [image];
    this.#last = image;
    this.#set(range, !this.#chosen.has(image.id));
  }

  clear() {
    this.#last = null;
    this.#set([...this.#chosen.values()], false);
  }

  #set(images, chosen) {
    for (const image of images) this.#chosen[chosen ? "set" : "delete"](image.id, image);
    for (const box of this.#gallery.element.querySelectorAll(".select")) {
      box.ariaPressed = this.#chosen.has(Number(box.closest("li").dataset.id));
    }
    this.#gallery.element.classList.toggle("selecting", this.active);
    this.bar.hidden = !this.active;
    fill(this.#count, `${number(this.#chosen.size)} selected`);
  }

  async #label() {
    if (!this.active) return;
    const images = [...this.#chosen.values()];
    const what = counted(images.length, "image");
    const [input, list] = labelInput();
    const body = [
      field("Label", input),
      list,
      h("p.hint", "Leave it empty to remove their labels."),
    ];
    if (!(await showDialog({ title: `Label ${what}`, body, accept: "Save" }))) return;
    const label = typedLabel(input);
    await saveLabels(images.map(({ id }) => ({ id, label })));
    this.clear();
    toast(label ? `Labelled ${what} “${label}”.` : `Removed the labels of ${what}.`, {
      undo: () => saveLabels(images),
    });
  }

  async #delete() {
    if (this.active && (await confirmAndDelete([...this.#chosen.values()]))) this.clear();
  }
}
