// What a model learned, and which version searches.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { on } from "../events.js";
import { openJobs } from "../jobs.js";
import { route } from "../router.js";
import { may } from "../session.js";
import { linkButton } from "../ui/controls.js";
import { emptyState, loadingState } from "../ui/states.js";
import { confusionMatrix, mixUps } from "./confusion.js";
import { imageMap } from "./map.js";
import { roundsChart } from "./rounds.js";
import { scoreCards } from "./scores.js";
import { operatorTrees } from "./trees.js";
import { versionHeading, versionList } from "./versions.js";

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
  const card = (title, hint, content) =>
    h("section.card.stack", h("div", h("h2", title), h("p.hint", hint)), content);
  return [
    scoreCards(version.scores),
    images.length > 0 &&
      card(
        "Map",
        "A sample of the collection as this model sees it: alike images lie together. Click one to search.",
        imageMap(images),
      ),
    h(
      "div.diagnostics",
      card(
        "Confusion",
        "What each class's held-out images were taken for.",
        confusionMatrix(version),
      ),
      h(
        "div.beside",
        card("Rounds", "Held-out accuracy after each step.", roundsChart(version.rounds)),
        card("Mix-ups", "More labels would help most here.", mixUps(version)),
      ),
    ),
    card(
      "Composite operators",
      "The formulas over named features that make the synthesized space.",
      operatorTrees(version.operators),
    ),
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
