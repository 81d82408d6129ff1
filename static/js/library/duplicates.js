// Reviewing groups of duplicates: safe copies, and edited versions.

import { get } from "../api.js";
import { fill, h, refill } from "../dom.js";
import { on } from "../events.js";
import { counted } from "../format.js";
import { isOpen, latestJobs, openJobs, startJob } from "../jobs.js";
import { may } from "../session.js";
import { linkButton, pager, tabLinks } from "../ui/controls.js";
import { jobProgress } from "../ui/progress.js";
import { emptyState, loadingState } from "../ui/states.js";
import { afterViewer, browseInViewer } from "../ui/viewer.js";
import { groupCard } from "./group.js";
import { libraryHeading } from "./heading.js";

const PAGE = 10;
const TABS = [
  ["Safe to delete", "#/library/duplicates"],
  ["Edited versions", "#/library/duplicates?edited=true"],
];
const HINTS = [
  "Each copy was compared with the one kept, pixel by pixel. Its labels and metadata pass to that one.",
  "These differ in ways that may matter, so nothing is chosen for deletion.",
];

export function mount(root, signal) {
  const [total, tabs, hint] = [h("span.hint"), h("div.row.end"), h("p.hint")];
  const [notice, content] = [h("p.problem"), h("div.stack.loose", loadingState())];
  const progress = jobProgress("Finding duplicates");
  const shown = { images: [] };
  const keeping = new Map(); // choices outlive a reload of the list
  let query;
  let stale = true;
  let mayLook = may("admin"); // once a visit: a scan that is going on makes every answer stale

  async function load() {
    const asked = query;
    // Before the groups, so that the end of a job which a dismissal has queued is not missed.
    await latestJobs("duplicates", 1, signal);
    const answer = await get("duplicates", asked, signal);
    const { items, total: count, unchecked } = answer;
    // "Not duplicates" makes the answer stale too, but that is not for want of comparing.
    stale &&= answer.stale;
    if (stale && mayLook && !openJobs("duplicates").length) await startJob("admin/duplicates");
    mayLook = false;
    // One job may have queued another.
    const [latest] = await latestJobs("duplicates", 1, signal);
    if (asked !== query) return;
    const [job] = openJobs("duplicates");
    progress.show(job);
    shown.images = items.flatMap(({ images }) => images);
    fill(total, count > 0 && counted(count, "group"));
    fill(hint, count > 0 && HINTS[Number(query.edited)]);
    fill(notice, stale && !job && whyStale(latest), unchecked > 0 && whyUnchecked(unchecked));
    fill(
      content,
      h(
        "div.groups",
        items.map((group) => groupCard(group, keeping)),
      ),
      !count && !job && !stale && noDuplicates(query.edited),
      pager("offset", query.offset, PAGE, count),
    );
  }

  browseInViewer(shown, signal);
  on("job", (job) => job.kind === "duplicates" && isOpen(job) && progress.show(job), signal);
  on("changed", () => afterViewer(load), signal);
  fill(
    root,
    h(
      "div.page.narrow",
      libraryHeading("Duplicates", total, tabs),
      h("div.stack", hint, progress.element, notice, content),
    ),
  );
  return (params) => {
    const edited = params.get("edited") === "true";
    if (edited !== query?.edited) keeping.clear();
    query = { edited, limit: PAGE, offset: Math.max(Number(params.get("offset")) || 0, 0) };
    refill(tabs, tabLinks("Duplicates", TABS, TABS[Number(edited)][1]));
    return load();
  };
}

function whyStale(job) {
  const next = may("admin")
    ? "Reload to look again."
    : "That happens when an admin opens this page.";
  return job?.error ?? `The newest images have not been compared yet. ${next}`;
}

const whyUnchecked = (count) =>
  ` ${counted(count, "image")} could not be checked. Plug in the drive, or scan again.`;

function noDuplicates(edited) {
  const [title, text] = edited
    ? ["No edited versions", "No image is a cropped, turned or retouched version of another."]
    : ["No duplicates", "No image could be deleted with nothing lost."];
  return emptyState({ icon: "check", title, text }, linkButton("Back to the library", "#/library"));
}
