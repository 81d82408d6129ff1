// The button that trains, with live progress and the outcome.

import { status } from "../collection.js";
import { fill, h } from "../dom.js";
import { on } from "../events.js";
import { isOpen, openJobs, startJob } from "../jobs.js";
import { link } from "../router.js";
import { may } from "../session.js";
import { button, field, select } from "../ui/controls.js";
import { jobProgress } from "../ui/progress.js";
import { namesButton } from "./names.js";

export const METHODS = {
  "cfs-em": "CFS-EM",
  "cfs-em-2005": "CFS-EM, as published",
  cgp: "CGP alone",
  em: "EM alone",
  dem: "D-EM",
  kdem: "Kernel D-EM",
};

/** Against the version that was in use, on the same labels. */
export const VERDICTS = {
  better: "Better than the one before",
  worse: "Worse than the one before",
  "no clear difference": "No clear difference from the one before",
};

let lastEnded = null;
on("job", (job) => job.kind === "retrain" && (lastEnded = isOpen(job) ? null : job));

export function trainingCard(signal) {
  const method = select(Object.entries(METHODS));
  const seed = h("input", { type: "number", min: 0, value: 0 });
  const train = () => startJob("admin/retrain", { method: method.value, seed: Number(seed.value) });
  const start = button("Train", train, { icon: "spark", kind: "primary" });
  const options = h(
    "details",
    h("summary", "Options"),
    h("div.pair.lopsided", field("Method", method), field("Seed", seed)),
  );
  const [progress, note] = [
    jobProgress("Training"),
    h("div.stack.training-note", { role: "status" }),
  ];

  function draw() {
    const [job] = openJobs("retrain");
    const ready = status.classes.some(({ count }) => count !== 1); // one with no labels is taught by name
    progress.show(job);
    start.disabled = !ready;
    start.hidden = options.hidden = Boolean(job) || !may("admin");
    fill(start.querySelector("span"), status.model ? "Retrain" : "Train");
    const news = h("div", !job && (lastEnded ? outcome(lastEnded) : h("p.hint", advice(ready))));
    // Screen readers would read it out again after every label.
    if (news.textContent !== note.textContent) fill(note, [...news.children]);
  }
  on("job", draw, signal);
  on("status", draw, signal);
  draw();
  return h(
    "section.card.stack",
    h("h2", "Training"),
    note,
    progress.element,
    start,
    namesButton(),
    options,
  );
}

function advice(ready) {
  if (!ready) return "Training needs a class with two labels.";
  if (!may("admin")) return "Training needs an admin key.";
  return status.model
    ? "New labels reach search when you retrain."
    : "Search goes by appearance alone until you train.";
}

/** From the status, since another version may have been activated after the training. */
function standing(model, activated) {
  if (model === status.model) return `Version ${model} is trained and in use.`;
  const now = status.model ? `Version ${status.model} is in use.` : "None is in use.";
  return `Version ${model} ${activated ? "was trained" : "was not activated"}. ${now}`;
}

function outcome({ result, error }) {
  if (!result) return error ? h("p.problem", error) : h("p.hint", "Training was cancelled.");
  const { model, activated, reason, verdict } = result;
  return [
    h("p.outcome", standing(model, activated)),
    h("p.hint", reason ?? (verdict && `${VERDICTS[verdict]}.`)),
    h("a", { href: link("/model", { version: model }) }, "See what it learned"),
  ];
}
