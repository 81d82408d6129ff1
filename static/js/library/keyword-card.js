// Turning the keywords that the files carry into labels.

import { get, post } from "../api.js";
import { announceChange } from "../collection.js";
import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { undoItems, undoLabels } from "../labels.js";
import { button, shortList } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";

export function keywordCard() {
  return h(
    "section.card.stack",
    h("h2", "Labels from keywords"),
    h("p.hint", "Keywords that a photo manager wrote into the files can become labels."),
    h("div.row", button("Choose keywords", choose, { icon: "tag" })),
  );
}

async function choose() {
  const { items } = await get("keywords");
  if (!items.length) return toast("No file carries a keyword.");
  const chosen = new Set();
  const row = ({ name, count }) => {
    const onchange = (event) => chosen[event.target.checked ? "add" : "delete"](name);
    const box = h("input", { type: "checkbox", checked: chosen.has(name), onchange });
    return h("li", h("label.check", box, name, h("span.amount", number(count))));
  };
  async function act() {
    if (!chosen.size) return;
    const previous = undoItems((await post("labels/keywords", { keywords: [...chosen] })).items);
    const undo = previous.length > 0 && (() => undoLabels(previous));
    toast(`Labelled ${counted(previous.length, "image")}.`, { undo });
    await announceChange();
  }
  const body = shortList(h("ul.keywords"), items, row, 14);
  await showDialog({ title: "Labels from keywords", body, accept: "Label", act });
}
