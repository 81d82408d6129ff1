// Labelling the images that teach the most, one at a time.

import { get, getAll, previewUrl } from "../api.js";
import { status } from "../collection.js";
import { fill, h, refill } from "../dom.js";
import { on } from "../events.js";
import { counted, likelihood } from "../format.js";
import { saveLabels } from "../labels.js";
import { button, dot, labelChip, linkButton } from "../ui/controls.js";
import { onKeys } from "../ui/keys.js";
import { emptyState, errorState, loadingState, noImagesState } from "../ui/states.js";
import { thumbnail } from "../ui/tile.js";
import { largePicture } from "../ui/viewer.js";
import { labelChoices } from "./choices.js";
import { classPicker } from "./classes.js";
import { teachFrame } from "./frame.js";
import { Queue } from "./queue.js";

const UP_NEXT = 6;

export function mount(root, signal) {
  const queue = new Queue(draw, signal);
  const [picture, question, upNext, last, ending] = [
    h("div.lesson-picture"),
    h("div.stack"),
    h("div.up-next"),
    h("div.row.joined.last"),
    h("div"),
  ];
  function decide(change) {
    // The focus leaves the button that was used, so that Enter confirms the next guess.
    choices.focus();
    // What was typed was meant for the picture that has gone.
    if (queue.decide(change)) choices.clear();
  }
  const guess = () => queue.images[0]?.guess?.label;
  const answers = {
    yes: () => guess() && decide({ add_labels: [guess()], follow_renames: true }),
    no: () => guess() && decide({ add_not_labels: [guess()], follow_renames: true }),
    none: () => decide({ no_class: true }),
    skip: () => decide({ skipped: true }),
  };
  const undo = () => (choices.focus(), queue.undo());
  const undoKeys = { ArrowLeft: undo, "Ctrl+z": undo };
  const keys = {
    Enter: answers.yes,
    "Shift+Enter": answers.no,
    "Alt+Enter": answers.none,
    ArrowRight: answers.skip,
    ...undoKeys,
  };
  const isClass = (label) => status.classes.some(({ name }) => name === label);
  const give = (label) => decide({ add_labels: [label], follow_renames: isClass(label) });
  const choices = labelChoices(give, keys, signal);
  const seeking = classPicker("Look for", "seek", "Whatever teaches the most", signal);
  const lesson = h(
    "div.card.lesson",
    h("div.lesson-stage", picture, upNext),
    h("div.stack.lesson-answer", question, choices.elements),
  );
  let shown;

  function draw() {
    const [image = null, ...following] = queue.images;
    // The box stays while pictures load, or half of what is being typed would be lost.
    const over = !image && (queue.exhausted || Boolean(queue.failure));
    const returns = lesson.hidden && !over;
    lesson.hidden = over;
    if (returns) choices.focus();
    fill(ending, over && inPlaceOfImage(queue));
    refill(last, lastDecision(queue, undo));
    fill(
      upNext,
      following.slice(0, UP_NEXT).map((each) => thumbnail(each, "")),
    );
    if (following[0]) new Image().src = previewUrl(following[0]);
    if (image === shown) return;
    shown = image;
    fill(picture, image ? largePicture(image) : loadingState("Choosing what teaches the most…"));
    fill(question, image && ask(image, answers));
  }

  let { model } = status;
  function onChange() {
    if (model !== status.model) queue.renew();
    else if (!queue.images.length) queue.refill();
    model = status.model;
  }
  function onRename({ old, name }) {
    for (const { guess } of [...queue.images, ...queue.decisions.map(({ image }) => image)])
      if (guess?.label === old) guess.label = name;
    shown = undefined;
    draw();
  }
  on("changed", onChange, signal);
  on("renamed", onRename, signal);
  onKeys(undoKeys, signal);
  fill(root, teachFrame([seeking.element, lesson, ending, last], signal));
  return (params) => {
    seeking.show();
    choices.focus();
    return queue.seek(params.get("seek"));
  };
}

function ask({ name, guess }, { yes, no, none, skip }) {
  const title = guess
    ? ["Is this ", dot(guess.label), h("strong", guess.label), "?"]
    : "What is this?";
  return [
    h(
      "div",
      h("h2", { "aria-live": "polite" }, title),
      h("p.hint", guess && `${likelihood(guess.probability)} sure · `, name),
    ),
    h(
      "div.row.answers",
      guess && [
        button("Yes", yes, { icon: "check", kind: "primary", key: "Enter" }),
        button("No", no, { key: "Shift Enter" }),
      ],
      button("None of these", none, { key: "Alt Enter", title: "It is of none of your classes" }),
      button("Skip", skip, { key: "→" }),
    ),
  ];
}

function lastDecision({ decisions, unsaved, undoing }, undo) {
  if (!decisions.length) return null;
  const { image, change } = decisions.at(-1);
  const [label] = change.add_labels ?? change.add_not_labels ?? [];
  const done = change.add_labels
    ? "Labelled"
    : change.add_not_labels
      ? "Marked as not"
      : change.no_class
        ? "Marked as none of these"
        : "Skipped";
  const doing = undoing
    ? "Undoing…"
    : unsaved.length && `Saving ${counted(unsaved.length, "answer")}…`;
  return [
    thumbnail(image, ""),
    h("span.hint", doing || done),
    label && labelChip(label),
    button("Undo", undo, { icon: "undo", kind: "quiet", key: "←" }),
  ];
}

function inPlaceOfImage(queue) {
  if (queue.failure) return errorState(queue.failure, () => queue.refill());
  if (!status.images) return noImagesState();
  const text = "Every image has had an answer. Train, or check the doubtful labels.";
  async function bringBack() {
    const skipped = await getAll("images", { skipped: true });
    queue.decisions = queue.decisions.filter(({ change }) => !change.skipped);
    await saveLabels(skipped.map(({ id }) => ({ id, skipped: false })));
  }
  const offer = h("span");
  get("images", { skipped: true, limit: 0 }).then(({ total }) =>
    fill(offer, total > 0 && button(`Show the ${total} skipped`, bringBack)),
  );
  return emptyState(
    { icon: "check", title: "Nothing left to label", text },
    offer,
    linkButton("Add images", "#/library/add"),
  );
}
