// How many labels each class has, choosing one, and renaming or merging one.

import { getAll, post } from "../api.js";
import { announceChange, hueOf, status } from "../collection.js";
import { fill, h, refill } from "../dom.js";
import { emit, on } from "../events.js";
import { counted, number } from "../format.js";
import { saveLabels, undoLabels } from "../labels.js";
import { amended, go, link, route } from "../router.js";
import { field, iconButton, labelInput, meter, select, shortList } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";

const ENOUGH = 10;

/** Sets the address's `parameter` to a class. `anyClass` is the wording for choosing none. */
export function classPicker(title, parameter, anyClass, signal) {
  const element = h("label.row.joined.picker");
  const choose = (name, options) => go(amended({ [parameter]: name }), options);
  const chosen = () => route().params.get(parameter);
  let offered;
  function show() {
    const names = new Set([...status.classes.map(({ name }) => name), chosen()].filter(Boolean));
    const options = [...(anyClass ? [["", anyClass]] : []), ...[...names].map((n) => [n, n])];
    element.hidden = !names.size;
    if (offered !== (offered = JSON.stringify(options))) {
      const onchange = (event) => choose(event.target.value);
      fill(element, h("span.hint", title), select(options, null, { onchange }));
    }
    element.querySelector("select").value = chosen() ?? "";
  }
  on("status", show, signal);
  on("renamed", ({ old, name }) => chosen() === old && choose(name, { replace: true }), signal);
  return { element, show };
}

export function classCard(signal) {
  const card = h("section.card.stack");
  const draw = () =>
    refill(
      card,
      h("div.row", h("h2", "Classes"), h("span.amount", counted(status.labelled, "image"))),
      h(
        "p.hint",
        status.classes.length
          ? `About ${ENOUGH} labels a class go a long way. Saying what a picture is not teaches too.`
          : "Each label that you give becomes a class.",
      ),
      status.classes.length > 0 && shortList(h("ul.classes"), status.classes, row, 40),
    );
  on("status", draw, signal);
  return draw();
}

function row({ name, count }) {
  return h(
    "li",
    h("a", { href: link("/library", { label: name }) }, name),
    meter(Math.min(count / ENOUGH, 1), { "--hue": hueOf(name) }),
    h("span.amount", number(count)),
    iconButton("edit", `Rename ${name}`, () => askForName(name)),
  );
}

async function askForName(old) {
  const [input, list] = labelInput({ value: old, required: true });
  const typed = () => input.value.trim().replace(/\s+/g, " ").normalize();
  const isTaken = () => status.classes.some(({ name }) => name === typed());
  let merging;
  async function act() {
    const name = typed();
    if ((merging = isTaken())) return;
    // If another tab has just taken the name, the next try asks about merging.
    await rename(old, name).catch((error) => announceChange().then(() => Promise.reject(error)));
    toast(`Renamed “${old}” to “${name}”.`, { undo: () => rename(name, old) });
  }
  const body = [field("New name", input), list];
  const accepted = await showDialog({ title: `Rename “${old}”`, body, accept: "Rename", act });
  if (!accepted || !merging || typed() === old) return;
  await showDialog({
    title: `Merge into “${typed()}”?`,
    body: "That class exists already. Undo brings the labels back, but the model then needs retraining to tell the two apart.",
    accept: "Merge",
    act: () => merge(old, typed()),
  });
}

async function rename(old, name, merge = false) {
  await post("labels/rename", { old, new: name, merge });
  emit("renamed", { old, name });
  await announceChange();
}

async function merge(old, name) {
  const filters = [{ label: old }, { not_label: [old] }, { not_label: [name] }];
  const affected = (await Promise.all(filters.map((filter) => getAll("images", filter)))).flat();
  const before = new Map(
    affected.map(({ id, labels, not_labels, confirmed }) => [
      id,
      { id, labels, not_labels, confirmed },
    ]),
  );
  await rename(old, name, true);
  // Empty patches, for the versions. The undoing is no `undo` patch, as it needs the old name back.
  const merged = await saveLabels([...before.keys()].map((id) => ({ id })));
  const items = merged.map(({ id, if_version }) => ({ ...before.get(id), if_version }));
  toast(`Merged “${old}” into “${name}”.`, { undo: () => undoLabels(items) });
}
