// Reviewing groups of duplicates: choose what to keep, and delete the rest.

import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { on } from "../events.js";
import { counted, number } from "../format.js";
import { isOpen, latestJobs, openJobs, startJob } from "../jobs.js";
import { amended } from "../router.js";
import { may } from "../session.js";
import { button, labelChip, linkButton } from "../ui/controls.js";
import { jobProgress } from "../ui/progress.js";
import { emptyState, loadingState } from "../ui/states.js";
import { thumbnail } from "../ui/tile.js";
import { afterViewer, browseInViewer, openViewer } from "../ui/viewer.js";
import { confirmAndDelete } from "./deleting.js";
import { libraryHeading } from "./heading.js";

const PAGE = 10;

export function mount(root, signal) {
  const [total, notice, content] = [
    h("span.hint"),
    h("p.problem"),
    h("div.stack.loose", loadingState()),
  ];
  const progress = jobProgress("Finding duplicates");
  const shown = { images: [] };
  const keeping = new Map(); // choices outlive a reload of the list
  let offset = 0;
  let mayLook = may("admin"); // once a visit: a scan that is going on makes every answer stale

  async function load() {
    const { items, total: count, stale } = await get("duplicates", { limit: PAGE, offset }, signal);
    if (stale && mayLook && !openJobs("duplicates").length) await startJob("admin/duplicates");
    mayLook = false;
    const [job] = openJobs("duplicates");
    progress.show(job);
    shown.images = items.flatMap(({ images }) => images);
    fill(total, count > 0 && counted(count, "group"));
    fill(notice, stale && !job && (await whyStale(signal)));
    const nothing = !count && !job && !stale && noDuplicates();
    fill(
      content,
      h(
        "div.groups",
        items.map((group) => groupCard(group, keeping)),
      ),
      nothing,
      pager(offset, count),
    );
  }

  browseInViewer(shown, signal);
  on("job", (job) => job.kind === "duplicates" && isOpen(job) && progress.show(job), signal);
  on("changed", () => afterViewer(load), signal);
  fill(
    root,
    h(
      "div.page.narrow",
      libraryHeading("Duplicates", total),
      h("div.stack", progress.element, notice, content),
    ),
  );
  return (params) => {
    offset = Math.max(Number(params.get("offset")) || 0, 0);
    return load();
  };
}

async function whyStale(signal) {
  const [job] = await latestJobs("duplicates", 1, signal);
  const next = may("admin")
    ? "Reload to look again."
    : "That happens when an admin opens this page.";
  return job?.error ?? `The newest images have not been compared yet. ${next}`;
}

function noDuplicates() {
  const text = "No two images are the same file, or the same picture resized or saved again.";
  return emptyState(
    { icon: "check", title: "No duplicates", text },
    linkButton("Back to the library", "#/library"),
  );
}

function pager(offset, count) {
  return h(
    "div.row",
    offset > 0 &&
      linkButton("Previous groups", amended({ offset: Math.max(offset - PAGE, 0) || null })),
    offset + PAGE < count && linkButton("Next groups", amended({ offset: offset + PAGE })),
  );
}

function groupCard({ exact, size, images }, keeping) {
  const isKept = (image) => keeping.get(image.id) ?? image === images[0];
  const action = h("div.row.end");
  function drawAction() {
    const [kept, others] = [images.filter(isKept), images.filter((image) => !isKept(image))];
    const remove = () => confirmAndDelete(others, () => passLabelOn(others, kept));
    const options = { icon: "trash", disabled: !kept.length || !others.length };
    fill(action, may("write") && button(`Delete ${others.length}`, remove, options));
  }
  const keepBox = (image) => {
    const onchange = (event) => (keeping.set(image.id, event.target.checked), drawAction());
    return h(
      "label.check",
      h("input", { type: "checkbox", checked: isKept(image), onchange }),
      "Keep",
    );
  };
  drawAction();
  const title = `${number(size)} ${exact ? "identical files" : "versions of one picture"}`;
  const copies = images.map((image) => copy(image, may("write") && keepBox(image)));
  return h(
    "section.card.stack",
    h("div.row.joined", h("h2", title), action),
    h("ul.copies", copies),
  );
}

function copy(image, keepBox) {
  return h(
    "li",
    h("button.picture-button", { onclick: () => openViewer(image) }, thumbnail(image)),
    h("div.row", keepBox, h("span.amount", `${image.width} × ${image.height}`)),
    h("p.path", image.name),
    image.label && labelChip(image.label),
  );
}

/** A label that only a deleted copy had is not lost. */
async function passLabelOn(others, kept) {
  const label = others.find((image) => image.label)?.label;
  if (label && kept.every((image) => !image.label))
    await post("labels", { items: [{ id: kept[0].id, label }] });
}
