// How many labels each class has, and renaming or merging one.

import { post } from "../api.js";
import { announceChange, hueOf, status } from "../collection.js";
import { h, refill } from "../dom.js";
import { emit, on } from "../events.js";
import { counted, number } from "../format.js";
import { link } from "../router.js";
import { field, iconButton, labelInput, meter, shortList } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";

const ENOUGH = 10;

export function classCard(signal) {
  const card = h("section.card.stack");
  const draw = () =>
    refill(
      card,
      h("div.row", h("h2", "Classes"), h("span.amount", counted(status.labelled, "label"))),
      h(
        "p.hint",
        status.classes.length
          ? `About ${ENOUGH} labels a class go a long way. Give a wrong guess that fits no class a label such as “other”.`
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
    h("a.clip", { href: link("/library", { label: name }), title: name }, name),
    meter(Math.min(count / ENOUGH, 1), { "--hue": hueOf(name) }),
    h("span.amount", number(count)),
    iconButton("edit", `Rename ${name}`, () => rename(name)),
  );
}

async function rename(old) {
  const [input, list] = labelInput({ value: old, required: true });
  if (
    !(await showDialog({
      title: `Rename “${old}”`,
      body: [field("New name", input), list],
      accept: "Rename",
    }))
  )
    return;
  const name = input.value.trim().replace(/\s+/g, " ").normalize();
  if (name === old) return;
  const merging = { title: `Merge into “${name}”?`, accept: "Merge", danger: true };
  const body = "That class exists already. Once merged, the two cannot be told apart.";
  if (
    status.classes.some((each) => each.name === name) &&
    !(await showDialog({ ...merging, body }))
  )
    return;
  await post("labels/rename", { old, new: name });
  emit("renamed", { old, name });
  await announceChange();
}
