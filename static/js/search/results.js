// The results of a query.

import { post } from "../api.js";
import { status } from "../collection.js";
import { fill, h, refill } from "../dom.js";
import { amended } from "../router.js";
import { linkButton, tabLinks } from "../ui/controls.js";
import { filterButton, filterChips, filtersIn, isFiltered, noMatchState } from "../ui/filters.js";
import { Gallery } from "../ui/gallery.js";
import { onKeys } from "../ui/keys.js";
import { emptyState } from "../ui/states.js";
import { tile, tileButton, viewButton } from "../ui/tile.js";
import { addMark, marksIn, undoMark } from "./marks.js";
import { storedPicture } from "./pictures.js";
import { QueryPanel } from "./query-panel.js";
import { pictureButtons } from "./start.js";

const DEEPEST_OFFSET = 10_000;

export function mountResults(root, signal) {
  const [panel, gallery, toolbar] = [new QueryPanel(), new Gallery(signal), h("div.toolbar")];
  const page = h("div.page.split.results", panel.element, h("section", toolbar, gallery.element));
  let recalled = {};
  let latest;
  onKeys({ u: undoMark, "Ctrl+z": undoMark }, signal);

  return async (params) => {
    latest = params;
    const key = params.get("picture");
    if (key && key !== recalled.key) recalled = { key, file: await storedPicture(key) };
    if (signal.aborted || params !== latest) return;
    const subject = key ? recalled.file : params.get("image");
    if (!subject) return fill(root, lostPicture());
    if (!page.isConnected) fill(root, page);
    panel.show(subject, params);
    refill(
      toolbar,
      h("h1", "Similar images"),
      filterChips(params),
      h("div.row.end", modes(params), filterButton()),
    );

    async function search(offset, k, stop) {
      const query = {
        ...filtersIn(params),
        crop: params.get("crop"),
        mode: params.get("mode"),
        offset,
        k,
      };
      const answer = await post("search", searchForm(subject, marksIn(params)), {
        query,
        signal: stop,
      });
      if (!offset) panel.showPrediction(answer);
      return answer.results;
    }
    const empty = isFiltered(params) ? noMatchState : nothingElse;
    await gallery.show({ page: search, tile: resultTile, empty, deepest: DEEPEST_OFFSET });
  };
}

function searchForm(subject, marks) {
  const form = new FormData();
  form.append(subject instanceof Blob ? "file" : "image", subject);
  for (const mark of marks) form.append(mark > 0 ? "positive" : "negative", Math.abs(mark));
  return form;
}

function resultTile(image) {
  const [more, less] = [() => addMark(image, 1), () => addMark(image, -1)];
  return tile(image, {
    left: [
      tileButton("plus", "More like this", more, "on-picture.more"),
      tileButton("minus", "Less like this", less, "on-picture.less"),
    ],
    right: viewButton(image),
    keys: { "+": more, "=": more, "-": less },
  });
}

function modes(params) {
  const tabs = [
    ["Learned", amended({ mode: null })],
    ["Appearance", amended({ mode: "appearance" })],
  ];
  return (
    status.model && tabLinks("Rank by", tabs, tabs[params.get("mode") === "appearance" ? 1 : 0][1])
  );
}

function nothingElse() {
  const text = "The collection has no other images to compare with.";
  return emptyState(
    { icon: "search", title: "Nothing to show", text },
    linkButton("Start over", "#/search"),
  );
}

function lostPicture() {
  const text = "A picture that you search with stays in your browser, so a link cannot carry it.";
  const content = { icon: "image", level: "h1", title: "This search needs its picture", text };
  return h("div.page", emptyState(content, pictureButtons("Choose a picture", "primary")));
}
