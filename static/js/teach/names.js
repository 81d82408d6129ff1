// Teaching classes by their names alone, which the semantic features allow.

import { get } from "../api.js";
import { announceChange, status } from "../collection.js";
import { h } from "../dom.js";
import { startJob } from "../jobs.js";
import { may } from "../session.js";
import { button, field } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";

export function namesButton() {
  const semantic = [status.features, status.wanted_features].some((name) =>
    name?.startsWith("semantic"),
  );
  return semantic && may("admin") && button("Teach by name", editNames, { icon: "tag" });
}

async function editNames() {
  const before = (await get("labels/names")).items;
  const text = h("textarea", { rows: 6, placeholder: "horse\nred bus" }, before.join("\n"));
  async function act() {
    const typed = text.value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
    // What another tab has removed or renamed meanwhile stays so.
    const now = (await get("labels/names")).items;
    const names = typed.filter((name) => now.includes(name) || !before.includes(name));
    const remove = before.filter((name) => now.includes(name) && !typed.includes(name));
    await startJob("admin/names", { names, remove });
    await announceChange();
  }
  const body = [
    field("Classes, one a line", text),
    h("p.hint", "The model learns them from the words, with no labels. Labels then sharpen it."),
  ];
  await showDialog({ title: "Teach by name", body, accept: "Train", act });
}
