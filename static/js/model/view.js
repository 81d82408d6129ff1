// What a model learned, and which version searches.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { on } from "../events.js";
import { openJobs } from "../jobs.js";
import { route } from "../router.js";
import { may } from "../session.js";
import { linkButton } from "../ui/controls.js";
import { emptyState, loadingState } from "../ui/states.js";
import { classTable } from "./classes.js";
import { confusionMatrix, mixUps } from "./confusion.js";
import { imageMap } from "./map.js";
import { roundsChart } from "./rounds.js";
import { scoreCards } from "./scores.js";
import { operatorTrees } from "./trees.js";
import { versionHeading, versionList } from "./versions.js";

const HINTS = {
  Classes:
    "Precision estimates the share of its guesses that are right, and is too high if another kind looks like the class. Recall is the share of the class that it finds. The ranges are 90% intervals.",
  Map: "A sample of the collection, with what this model finds alike together. Click to search.",
  Confusion: "What each class's held-out images were taken for.",
  Rounds: "Held-out accuracy after each step.",
  "Mix-ups": "More labels would help most here.",
  "Composite operators": "Evolved formulas, which combine the evidence for a class.",
};

export function mount(root, signal) {
  let latest;
  async function show(params) {
    latest = params;
    const versions = (await get("models", {}, signal)).items;
    if (!versions.length) return fill(root, h("div.page", noModel()));
    const id =
      Number(params.get("version")) || (versions.find(({ active }) => active) ?? versions[0]).id;
    const [version, map] = await Promise.all([
      get(`models/${id}`, {}, signal),
      get(`models/${id}/map`, {}, signal),
    ]);
    if (params !== latest) return;
    const content = h(
      "div.stack.loose",
      versionHeading(version, versions),
      report(version, map.items),
    );
    fill(root, h("div.page.split.model", versionList(versions, id), content));
  }
  on("changed", () => show(route().params), signal);
  fill(root, loadingState());
  return show;
}

function report(version, images) {
  const card = (title, content) =>
    content &&
    h("section.card.stack", h("div", h("h2", title), h("p.hint", HINTS[title])), content);
  const beside = [card("Rounds", roundsChart(version.rounds)), card("Mix-ups", mixUps(version))];
  return [
    card("Classes", classTable(version.per_class)),
    scoreCards(version.scores),
    images.length > 0 && card("Map", imageMap(images)),
    h("div.diagnostics", card("Confusion", confusionMatrix(version)), h("div.beside", beside)),
    card("Composite operators", operatorTrees(version.operators)),
  ];
}

function noModel() {
  if (openJobs("retrain").length)
    return loadingState("The first model is being trained. It appears here when it is ready.");
  const text =
    "Search goes by appearance alone. Label a few images of each kind and train, then see here what was learned.";
  return emptyState(
    { icon: "model", level: "h1", title: "No model yet", text },
    may("write") && linkButton("Start teaching", "#/teach", { kind: "primary" }),
  );
}
