// A bar for long work. It is updated in place, so that its Cancel button keeps the focus.

import { fill, h } from "../dom.js";
import { percent } from "../format.js";
import { cancelJob } from "../jobs.js";
import { may } from "../session.js";
import { button } from "./controls.js";

export function progressBar(name, cancel) {
  const [stage, amount, bar] = [h("span"), h("span.amount"), h("progress", { "aria-label": name })];
  const stop = cancel && button("Cancel", cancel, { kind: "quiet" });
  const element = h(
    "div.progress",
    { hidden: true },
    h("div.row.joined", stage, amount, stop),
    bar,
  );
  function update(share, text) {
    fill(stage, text);
    fill(amount, percent(share));
    bar.value = share;
  }
  return { element, update };
}

function stageOf({ unreachable, status, stage }) {
  if (unreachable) return "The server does not answer. Still trying…";
  if (status === "cancelled") return "Stopping…";
  return status === "queued" ? "Waiting for a worker" : stage || "Starting";
}

/** Its `show(job)` hides it when there is no job. */
export function jobProgress(name) {
  let shown;
  const { element, update } = progressBar(name, may("admin") && (() => cancelJob(shown)));
  function show(job) {
    shown = job;
    element.hidden = !job;
    if (job) update(job.progress, stageOf(job));
  }
  return { element, show };
}
