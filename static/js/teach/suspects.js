// Labels that look wrong, each with a likelier one.

import { get } from "../api.js";
import { saveLabels, status } from "../collection.js";
import { fill, h } from "../dom.js";
import { on } from "../events.js";
import { likelihood } from "../format.js";
import { button, labelChip, linkButton } from "../ui/controls.js";
import { emptyState, loadingState } from "../ui/states.js";
import { thumbnail } from "../ui/tile.js";
import { toast } from "../ui/toast.js";
import { afterViewer, browseInViewer, openViewer } from "../ui/viewer.js";
import { teachFrame } from "./frame.js";

const SHOWN = 24;
const MOST = 200;
// The server has no notion of a checked label, so this browser remembers them.
const KEPT = "lookalike-kept-labels";

const keptLabels = () => JSON.parse(localStorage.getItem(KEPT) ?? "[]");
const setKept = (kept) => localStorage.setItem(KEPT, JSON.stringify(kept.slice(-MOST)));
const identity = ({ id, name, label }) => JSON.stringify([id, name, label]);

export function mount(root, signal) {
  const content = h("div.stack", loadingState("Checking the labels against each other…"));
  const shown = { images: [] };
  let suspects = [];

  function draw() {
    const kept = new Set(keptLabels());
    const focused = [...content.querySelectorAll("li")].findIndex((card) =>
      card.contains(document.activeElement),
    );
    shown.images = suspects.filter((image) => !kept.has(identity(image))).slice(0, SHOWN);
    const cards = shown.images.map((image) => card(image, draw));
    const hint = h("p.hint", "These look more like another class than their own.");
    fill(content, cards.length ? [hint, h("ul.suspects", cards)] : noDoubts());
    cards[Math.min(focused, cards.length - 1)]
      ?.querySelector("button")
      .focus({ preventScroll: true });
  }
  async function load() {
    suspects = (
      await get("labels/suspects", { limit: Math.min(SHOWN + keptLabels().length, MOST) }, signal)
    ).items;
    draw();
  }

  browseInViewer(shown, signal);
  on("changed", () => afterViewer(load), signal);
  fill(root, teachFrame(content, signal));
  return load;
}

function card(image, redraw) {
  const { label, probability } = image.likely;
  async function change() {
    await saveLabels([{ id: image.id, label }]);
    toast(`Changed “${image.label}” to “${label}”.`, { undo: () => saveLabels([image]) });
  }
  function keep() {
    const before = keptLabels();
    setKept([...before, identity(image)]);
    redraw();
    toast(`Kept “${image.label}”.`, { undo: () => (setKept(before), redraw()) });
  }
  return h(
    "li.card",
    h("button.picture-button", { onclick: () => openViewer(image) }, thumbnail(image)),
    h(
      "dl.facts",
      [h("dt", "Label"), h("dd", labelChip(image.label))],
      [h("dt", "Likelier"), h("dd", labelChip(label), h("span.amount", likelihood(probability)))],
    ),
    h("div.pair", button("Keep", keep), button("Change", change, { kind: "tonal" })),
  );
}

function noDoubts() {
  const content = status.labelled
    ? { icon: "check", title: "No label looks wrong", text: "Come back after labelling some more." }
    : {
        icon: "tag",
        title: "No labels to check yet",
        text: "Labels that disagree with their neighbours will be listed here.",
      };
  return emptyState(content, linkButton("Label images", "#/teach", { kind: "primary" }));
}
