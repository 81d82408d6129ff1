// What scans leave out: deleted images, forgotten folders, other kinds of file, and patterns.

import { get, post, request } from "../api.js";
import { fill, h, refill } from "../dom.js";
import { counted, number } from "../format.js";
import { follow } from "../jobs.js";
import { amended, route } from "../router.js";
import { button, field, pager } from "../ui/controls.js";
import { showDialog } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";
import { libraryHeading } from "./heading.js";

const PAGE = 50;
const WHY = { deleted: "Deleted image", forgotten: "Forgotten" };

export function mount(root, signal) {
  const [leftOut, skipped, ignored] = [1, 2, 3].map(() => h("section.card.stack"));
  async function showLeftOut() {
    const offset = offsetIn("offset");
    const answer = await get("admin/left-out", { limit: PAGE, offset }, signal);
    refill(leftOut, leftOutList(answer, offset, showLeftOut));
  }
  async function showSkipped(kind) {
    const offset = offsetIn("skipped");
    const answer = await get("admin/skipped", { kind, limit: PAGE, offset }, signal);
    refill(skipped, skippedList(answer, kind, offset));
  }
  const showPatterns = async () =>
    fill(ignored, patternForm((await get("admin/ignore", {}, signal)).patterns));
  const cards = h("div.add-cards", leftOut, h("div.stack.loose", ignored, skipped));
  fill(root, h("div.page.narrow", libraryHeading("Left out of scans"), cards));
  return (params) =>
    Promise.all([
      showLeftOut(),
      showSkipped(params.get("kind")),
      ignored.firstChild ?? showPatterns(),
    ]);
}

const offsetIn = (name) => Math.max(Number(route().params.get(name)) || 0, 0);

function leftOutList({ items, total }, offset, reload) {
  async function restore(body) {
    const { restored, jobs } = await post("admin/left-out/restore", body);
    jobs.forEach(follow);
    toast(`${counted(restored, "path")} will be back when the scan ends.`);
  }
  async function restoreAll() {
    const body = "Every deleted image and forgotten folder is scanned again, and comes back.";
    const act = () => restore({ all: true }).then(reload);
    await showDialog({ title: `Restore all ${number(total)}?`, body, accept: "Restore", act });
  }
  // A restored row stays, so that the next does not move under the pointer.
  const row = ({ path, why }) => {
    const action = h("span.hint");
    const restoreOne = () => restore({ paths: [path] }).then(() => fill(action, "Restored"));
    fill(action, button("Restore", restoreOne, { "aria-label": `Restore ${path}` }));
    return h("li", h("div", h("p.path", path), h("p.hint", WHY[why] ?? why)), action);
  };
  return [
    h(
      "div.row",
      h("h2", "Deleted and forgotten"),
      total > 1 && h("div.row.end", button("Restore all", restoreAll)),
    ),
    h(
      "p.hint",
      total
        ? "These are still on their disk, and no scan brings them back until you restore them."
        : "Scanned images that you delete, and folders that you forget, are listed here.",
    ),
    h("ul.listing", items.map(row)),
    pager("offset", offset, PAGE, total),
  ];
}

function skippedList({ items, total, kinds }, chosen, offset) {
  const chip = ([kind, count]) => {
    const href = amended({ kind: kind === chosen ? null : kind, skipped: null });
    const attributes = { href, "aria-current": kind === chosen ? "true" : null };
    return h("a.chip", attributes, kind, h("span.amount", number(count)));
  };
  const row = ({ path, reason }) =>
    h("li", h("div", h("p.path", path), reason && h("p.problem", reason)));
  return [
    h("h2", "Files that were not read"),
    !total && h("p.hint", "There are none."),
    h("div.row.tight", Object.entries(kinds).map(chip)),
    h("ul.listing", items.map(row)),
    pager("skipped", offset, PAGE, total),
  ];
}

function patternForm(patterns) {
  const attributes = { rows: 3, placeholder: "drafts/\n*.tmp.jpg", spellcheck: "false" };
  const text = h("textarea", attributes, patterns.join("\n"));
  async function save() {
    const body = { patterns: text.value.split("\n").filter((line) => line.trim()) };
    await request("PUT", "admin/ignore", { body });
    toast("Saved. The patterns apply from the next scan.");
  }
  return [
    h("h2", "Ignored"),
    field("Patterns, one a line, as in .gitignore", text),
    h("div.row", button("Save", save)),
  ];
}
