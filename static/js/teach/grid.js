// The likeliest members of one class: untick the wrong ones, and confirm the rest.

import { get, post } from "../api.js";
import { status } from "../collection.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { saveWithUndo } from "../labels.js";
import { amended, go, route } from "../router.js";
import { button, linkButton } from "../ui/controls.js";
import { arrowKeys } from "../ui/keys.js";
import { emptyState, errorState, loadingState } from "../ui/states.js";
import { thumbnail, viewButton } from "../ui/tile.js";
import { browseInViewer } from "../ui/viewer.js";
import { classPicker } from "./classes.js";
import { teachFrame } from "./frame.js";

const SHOWN = 24;
const MOST_EXAMPLES = 500;

export function mount(root, signal) {
  const picker = classPicker("Class", "class", null, signal);
  const content = h("div.stack");
  const shown = { images: [] };
  const ticks = new Map(); // by class, then by id, so that an Undo brings them back as they were
  let latest;

  // Nothing else reloads the grid, a new model included: the ticks belong to these pictures.
  async function load() {
    const name = route().params.get("class");
    const run = (latest = {});
    fill(content, loadingState());
    const images = await candidates(name, signal);
    if (run !== latest) return;
    shown.images = images;
    if (!ticks.has(name)) ticks.set(name, new Map());
    fill(content, images.length ? sheet(name, images, ticks.get(name), next) : nothingLeft(name));
  }
  async function next() {
    if (signal.aborted) return;
    // The answers are stored by now, so a failure here must not pass for theirs.
    await load().catch((error) => fill(content, errorState(error, next)));
    scrollTo(0, 0);
    content.querySelector("input")?.focus({ preventScroll: true });
  }

  browseInViewer(shown, signal);
  fill(root, teachFrame([picker.element, content], signal));
  return (params) => {
    const [first] = status.classes;
    if (first && !params.has("class")) return go(amended({ class: first.name }), { replace: true });
    picker.show();
    return first ? load() : fill(content, noClasses());
  };
}

/** A class that no model finds yet is sought by likeness to its examples. */
async function candidates(name, signal) {
  const list = async (query) => (await get("images", query, signal)).items;
  const open = { decided: false };
  const guessed = (await get("guesses", {}, signal)).items;
  if (guessed.some((each) => each.name === name)) {
    const images = await list({ ...open, order: "probability", probability_of: name, limit: SHOWN });
    return images.map((image) => ({ ...image, doubted: image.guess?.label !== name }));
  }
  const form = new FormData();
  for (const [mark, filter] of [
    ["positive", "label"],
    ["negative", "not_label"],
  ]) {
    for (const { id } of await list({ [filter]: name, limit: MOST_EXAMPLES }))
      form.append(mark, id);
  }
  if (!form.has("positive")) return [];
  const query = { ...open, mode: "appearance", k: SHOWN };
  return (await post("search", form, { query, signal })).results;
}

function sheet(name, images, ticks, next) {
  const boxes = images.map(({ id, doubted }) =>
    h("input", { type: "checkbox", checked: ticks.get(id) ?? !doubted, tabindex: -1 }),
  );
  const count = h("span.hint", { role: "status" });
  function recount() {
    const ticked = boxes.filter((box) => box.checked).length;
    fill(count, `${ticked} “${name}”, ${images.length - ticked} not`);
  }
  function onchange() {
    images.forEach(({ id }, index) => ticks.set(id, boxes[index].checked));
    recount();
  }
  function invert() {
    for (const box of boxes) box.checked = !box.checked;
    onchange();
  }
  async function confirm() {
    const items = images.map(({ id }, index) => ({
      id,
      [boxes[index].checked ? "add_labels" : "add_not_labels"]: [name],
      follow_renames: true,
    }));
    const members = new Set(items.filter((item) => item.add_labels).map(({ id }) => id));
    function report(_, saved) {
      const yes = saved.filter(({ id }) => members.has(id)).length;
      return `Labelled ${counted(yes, "image")} “${name}”, and marked ${saved.length - yes} as not.`;
    }
    await saveWithUndo(items, report, next);
    await next();
  }
  const candidate = (image, index) =>
    h(
      "li.tile",
      h("label", thumbnail(image, image.name || "Unnamed image"), boxes[index]),
      h("div.tile-actions", h("span"), h("span", viewButton(image))),
    );
  const list = h("ul.candidates", { onchange }, images.map(candidate));
  arrowKeys(list)();
  recount();
  return [
    h("h2", "Untick the pictures that are not ", h("strong", name)),
    images.some(({ doubted }) => doubted) &&
      h("p.hint", "Those that the model takes for something else start unticked."),
    list,
    // Below the last picture, so that all have been in view before they are confirmed.
    h(
      "div.row",
      button("Confirm", confirm, { icon: "check", kind: "primary" }),
      button("Invert", invert),
      count,
    ),
  ];
}

const labelSome = () => linkButton("Label images", "#/teach", { kind: "primary" });

function noClasses() {
  const text = "Label one image, and more like it are offered here.";
  return emptyState({ icon: "tag", title: "No classes yet", text }, labelSome());
}

function nothingLeft(name) {
  const text = `No image without an answer could be “${name}”.`;
  return emptyState({ icon: "check", title: "Nothing left to confirm", text }, labelSome());
}
