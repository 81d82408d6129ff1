// Labelling the images that teach the most, one key each.

import { previewUrl } from "../api.js";
import { status } from "../collection.js";
import { fill, h } from "../dom.js";
import { on } from "../events.js";
import { counted, likelihood } from "../format.js";
import { button, dot, labelChip, linkButton } from "../ui/controls.js";
import { onKeys } from "../ui/keys.js";
import { emptyState, errorState, loadingState, noImagesState } from "../ui/states.js";
import { thumbnail } from "../ui/tile.js";
import { largePicture } from "../ui/viewer.js";
import { labelChoices } from "./choices.js";
import { teachFrame } from "./frame.js";
import { Queue } from "./queue.js";

const UP_NEXT = 6;

export function mount(root, signal) {
  const queue = new Queue(draw, signal);
  const [picture, question, upNext, last] = [
    h("div.lesson-picture"),
    h("div.stack"),
    h("div.up-next"),
    h("div.row.joined.last"),
  ];
  // The focus leaves the button that was used, so that Enter confirms the next guess.
  const acting = (action) => (value) => (action(value), lesson.focus({ preventScroll: true }));
  const decide = acting((label) => queue.decide(label));
  const [skip, undo] = [() => decide(null), acting(() => queue.undo())];
  const confirm = () => queue.images[0]?.guess && decide(queue.images[0].guess.label);
  const lesson = h(
    "div.card.lesson",
    { tabindex: -1 },
    h("div.lesson-stage", picture, upNext),
    h("div.stack.lesson-answer", question, labelChoices(decide, signal)),
  );
  const ending = h("div", loadingState("Choosing the images that teach the most…"));
  let shown = null;

  function draw() {
    const [image, ...following] = queue.images;
    lesson.hidden = !image;
    fill(ending, !image && inPlaceOfImage(queue));
    fill(last, lastDecision(queue.decisions.at(-1), undo));
    fill(
      upNext,
      following.slice(0, UP_NEXT).map((each) => thumbnail(each, "")),
    );
    if (following[0]) new Image().src = previewUrl(following[0]);
    if (!image || image === shown) return;
    shown = image;
    fill(picture, largePicture(image));
    fill(question, ask(image, confirm, skip));
  }

  let { model } = status;
  function onChange() {
    if (model !== status.model) queue.restart();
    else if (!queue.images.length) queue.refill();
    model = status.model;
  }
  on("changed", onChange, signal);
  on("renamed", () => queue.restart(), signal);
  onKeys({ Enter: confirm, ArrowRight: skip, ArrowLeft: undo, "Ctrl+z": undo }, signal);
  lesson.hidden = true;
  fill(root, teachFrame([lesson, ending, last], signal));
  return () => queue.refill();
}

function ask({ name, guess }, confirm, skip) {
  const skipping = button("Skip", skip, { key: "→" });
  const title = guess
    ? ["Is this ", dot(guess.label), h("strong", guess.label), "?"]
    : "What is this?";
  return [
    h(
      "div",
      h("h2", { "aria-live": "polite" }, title),
      h("p.hint.clip", { title: name }, guess && `${likelihood(guess.probability)} sure · `, name),
    ),
    h(
      "div.row",
      guess && button("Yes", confirm, { icon: "check", kind: "primary", key: "Enter" }),
      skipping,
    ),
  ];
}

function lastDecision(decision, undo) {
  if (!decision) return null;
  const { image, label } = decision;
  return [
    thumbnail(image, ""),
    h("span.hint", label ? "Labelled" : "Skipped"),
    label && labelChip(label),
    button("Undo", undo, { icon: "undo", kind: "quiet", key: "←" }),
  ];
}

function inPlaceOfImage(queue) {
  if (queue.failure) return errorState(queue.failure, () => queue.refill());
  if (!queue.exhausted) return loadingState();
  if (!status.images) return noImagesState();
  const skipped = queue.decisions.filter(({ label }) => !label).length;
  const text = skipped
    ? `You skipped ${counted(skipped, "image")}.`
    : "Every image has a label. Train, or check the doubtful ones.";
  return emptyState(
    { icon: "check", title: "Nothing left to label", text },
    skipped > 0 && button("Show the skipped", () => queue.restart({ withSkipped: true })),
    linkButton("Add images", "#/library/add"),
  );
}
