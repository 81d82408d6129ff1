// One group of duplicates: choose what to keep and delete the rest, or say that they are none.

import { post, request } from "../api.js";
import { announceChange } from "../collection.js";
import { fill, h } from "../dom.js";
import { counted, fileSize, number } from "../format.js";
import { may } from "../session.js";
import { button, labelChip, pathText } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";
import { thumbnail } from "../ui/tile.js";
import { toast } from "../ui/toast.js";
import { openViewer } from "../ui/viewer.js";

/** `keeping` holds the person's ticks, by id. */
export function groupCard({ exact, size, reason, images }, keeping) {
  const isKept = (image) => image.protected || (keeping.get(image.id) ?? image.keep ?? true);
  const action = h("span");
  function drawAction() {
    const [kept, others] = [images.filter(isKept), images.filter((image) => !isKept(image))];
    const options = { icon: "trash", disabled: !kept.length || !others.length };
    const text = others.length ? `Delete ${others.length}` : "Delete";
    fill(
      action,
      button(text, () => resolve(kept[0], others), options),
    );
  }
  const keepBox = (image) => {
    const onchange = (event) => (keeping.set(image.id, event.target.checked), drawAction());
    const state = { checked: isKept(image), disabled: image.protected };
    return h("label.check", h("input", { type: "checkbox", ...state, onchange }), "Keep");
  };
  const takeOut = (image) => {
    const others = images.filter((other) => other !== image);
    const dismissing = () => dismiss({ ids: [image.id], others: idsOf(others) });
    return images.length > 2 && button("Not one of these", dismissing, { kind: "quiet" });
  };
  drawAction();
  const title = `${number(size)} ${exact ? "identical files" : "versions of one picture"}`;
  const copies = images.map((image) =>
    may("write") ? copy(image, keepBox(image), takeOut(image)) : copy(image),
  );
  const dismissAll = () => dismiss({ ids: idsOf(images) });
  return h(
    "section.card.stack",
    h("div", h("h2", title), reason && h("p.hint", `Keep the first. ${reason}`)),
    h("ul.copies", copies),
    may("write") &&
      h("div.row.end", button("Not duplicates", dismissAll, { kind: "quiet" }), action),
  );
}

const idsOf = (images) => images.map(({ id }) => id);

function copy(image, keepBox, takeOut) {
  const { width, height, size, differences, erases_upload, labels } = image;
  const fate = image.protected
    ? "In a photo library, or a link's target: it stays"
    : erases_upload && "An upload: deleting erases it";
  return h(
    "li",
    h("button.picture-button", { onclick: () => openViewer(image) }, thumbnail(image)),
    h("div.row", keepBox, h("strong.amount", differences.join(", "))),
    h("p.path", pathText(image.path ?? image.name)),
    h("p.path", `${width} × ${height}, ${fileSize(size)}`),
    fate && h("p.path", fate),
    labels.map(labelChip),
    takeOut,
  );
}

function resolve(kept, others) {
  const erased = others.filter((image) => image.erases_upload).length;
  const what = counted(others.length, "image");
  const body = [
    h("p", `${kept.name} is kept, and gets their labels and metadata.`),
    erased > 0 && h("p", `${counted(erased, "uploaded file")} will be erased for good.`),
    erased < others.length && h("p", "Scanned files stay on their disk."),
  ];
  async function act() {
    const body = { keep: kept.id, delete: idsOf(others) };
    // A refusal means that the group has changed, so it is read again either way.
    const { deleted } = await post("duplicates/resolve", body).finally(announceChange);
    toast(`Deleted ${counted(deleted, "image")}.`);
  }
  return showDialog({ title: `Delete ${what}?`, body, accept: "Delete", danger: true, act });
}

async function dismiss(body) {
  const { id } = await post("duplicates/dismissals", body);
  const undo = () => request("DELETE", `duplicates/dismissals/${id}`).then(announceChange);
  toast("They will not be listed together again.", { undo });
  await announceChange();
}
