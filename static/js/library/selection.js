// Selecting many images, and the bar that labels or deletes them.

import { fill, h } from "../dom.js";
import { counted, number } from "../format.js";
import { saveWithUndo } from "../labels.js";
import { button, field, iconButton, labelInput, select, typedLabel } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";
import { onKeys } from "../ui/keys.js";
import { tileButton } from "../ui/tile.js";
import { confirmAndDelete } from "./deleting.js";

// For each: its wording, the fields of PATCH /images, and what is said afterwards.
const WAYS = {
  set: [
    "Make it their only label",
    (label) => ({ label }),
    (what, label) => (label ? `Labelled ${what} “${label}”.` : `Removed the labels of ${what}.`),
  ],
  add: [
    "Add it to their labels",
    (label) => ({ add_labels: [label] }),
    (what, label) => `Added “${label}” to ${what}.`,
  ],
  remove: [
    "Remove it from them",
    (label) => ({ remove_labels: [label] }),
    (what, label) => `Removed “${label}” from ${what}.`,
  ],
  not: [
    "They are not this",
    (label) => ({ add_not_labels: [label] }),
    (what, label) => `Marked ${what} as not “${label}”.`,
  ],
  none: [
    "They are of none of my classes",
    () => ({ no_class: true }),
    (what) => `Marked ${what} as of no class.`,
  ],
};

export class Selection {
  #chosen = new Set();
  #last = null;
  #gallery;
  #everything;
  #count = h("strong", { role: "status" });
  #range = button("Range", () => this.#fillRange(), {
    kind: "quiet",
    title: "Select all between the first and the last selected",
  });
  bar;

  /** `everything()` fetches all the images of the listing, shown or not. */
  constructor(gallery, everything, signal) {
    [this.#gallery, this.#everything] = [gallery, everything];
    const all = async () => this.#set(await everything(), true);
    const [label, remove, clear] = [() => this.#label(), () => this.#delete(), () => this.clear()];
    this.bar = h(
      "div.selection-bar",
      { hidden: true, role: "group", "aria-label": "Selection" },
      iconButton("close", "Clear the selection", clear),
      this.#count,
      this.#range,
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
    this.#chosen.clear();
    this.#set([]);
  }

  /** Drops the images that are no longer in the listing. */
  async prune() {
    const missingFrom = (images) => {
      const listed = new Set(images.map(({ id }) => id));
      return this.#images().filter(({ id }) => !listed.has(id));
    };
    let missing = missingFrom(this.#gallery.images);
    if (missing.length && !this.#gallery.complete) missing = missingFrom(await this.#everything());
    this.#set(missing, false);
  }

  #images() {
    return [...this.#chosen].map((id) => ({ id }));
  }

  #fillRange() {
    const { images } = this.#gallery;
    const isChosen = ({ id }) => this.#chosen.has(id);
    this.#set(images.slice(images.findIndex(isChosen), images.findLastIndex(isChosen) + 1), true);
  }

  #set(images, chosen) {
    for (const { id } of images) this.#chosen[chosen ? "add" : "delete"](id);
    this.#range.disabled = this.#chosen.size < 2;
    for (const box of this.#gallery.element.querySelectorAll(".select")) {
      box.ariaPressed = this.#chosen.has(Number(box.closest("li").dataset.id));
    }
    this.#gallery.element.classList.toggle("selecting", this.active);
    this.bar.hidden = !this.active;
    fill(this.#count, `${number(this.#chosen.size)} selected`);
  }

  async #label() {
    await this.prune();
    if (!this.active) return;
    const images = this.#images();
    const [input, list] = labelInput();
    const hint = h("p.hint", "Leave it empty to remove their labels.");
    const ways = Object.entries(WAYS).map(([way, [wording]]) => [way, wording]);
    const way = select(ways, "set", { onchange });
    function onchange() {
      input.disabled = way.value === "none";
      input.required = hint.hidden = way.value !== "set";
    }
    function act() {
      const [[, fields, report], label] = [WAYS[way.value], typedLabel(input)];
      const items = images.map(({ id }) => ({ id, ...fields(label) }));
      return saveWithUndo(items, (what) => report(what, label));
    }
    const title = `Label ${counted(images.length, "image")}`;
    const body = [field("Label", input), list, field("What to do", way), hint];
    if (await showDialog({ title, body, accept: "Save", act })) this.clear();
  }

  async #delete() {
    await this.prune();
    if (this.active && (await confirmAndDelete(this.#images()))) this.clear();
  }
}
