// Labels that look wrong, each with a likelier one. An answered card stays, so that none moves.

import { get } from "../api.js";
import { status } from "../collection.js";
import { fill, h, refill } from "../dom.js";
import { on } from "../events.js";
import { likelihood } from "../format.js";
import { saveLabels, undoLabels } from "../labels.js";
import { button, labelChip, linkButton } from "../ui/controls.js";
import { emptyState, loadingState } from "../ui/states.js";
import { thumbnail } from "../ui/tile.js";
import { browseInViewer, openViewer } from "../ui/viewer.js";
import { teachFrame } from "./frame.js";

const SHOWN = 24;

export function mount(root, signal) {
  const content = h("div.stack", loadingState("Checking the labels against each other…"));
  const shown = { images: [] };

  async function load() {
    shown.images = (await get("labels/suspects", { limit: SHOWN }, signal)).items;
    refill(
      content,
      shown.images.length
        ? [
            h("p.hint", "These look more like another class than their own."),
            h("ul.suspects", shown.images.map(card)),
            h("div.row", button("Check again", load)),
          ]
        : noDoubts(),
    );
  }

  browseInViewer(shown, signal);
  on("renamed", load, signal);
  fill(root, teachFrame(content, signal));
  return load;
}

function card(image) {
  const { label, probability } = image.likely;
  const actions = h("div.pair", { "aria-live": "polite" });
  const answering = (change, outcome) => async () => {
    const previous = await saveLabels([{ id: image.id, ...change }]);
    const undo = async () => {
      const refusal = await undoLabels(previous);
      return refusal ? refill(actions, h("p.outcome", refusal)) : ask();
    };
    refill(actions, h("p.outcome", outcome), button("Undo", undo, { kind: "quiet" }));
  };
  const change = { remove_labels: [image.label], add_labels: [label], follow_renames: true };
  const ask = () =>
    refill(
      actions,
      button("Keep", answering({ confirmed: true }, "Kept")),
      button("Change", answering(change, "Changed"), { kind: "tonal" }),
    );
  return h(
    "li.card",
    h("button.picture-button", { onclick: () => openViewer(image) }, thumbnail(image)),
    h(
      "dl.facts",
      [h("dt", "Label"), h("dd", labelChip(image.label))],
      [h("dt", "Likelier"), h("dd", labelChip(label), h("span.amount", likelihood(probability)))],
    ),
    ask(),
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
