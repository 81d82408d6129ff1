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
import { addMark, dropDeletedMarks, marksIn, undoMark } from "./marks.js";
import { storedPicture } from "./pictures.js";
import { QueryPanel } from "./query-panel.js";
import { pictureButtons } from "./start.js";
import { verdictOn } from "./verdict.js";
import { wordBox } from "./words.js";

const DEEPEST_OFFSET = 10_000;
const LARGEST_ANSWER = 1000;

export function mountResults(root, signal) {
  const [panel, gallery, toolbar] = [new QueryPanel(), new Gallery(signal), h("div.toolbar")];
  const words = wordBox();
  const verdict = h("div.match-verdict", { role: "status" });
  const page = h(
    "div.page.split.results",
    panel.element,
    h("section", toolbar, words.element, verdict, gallery.element),
  );
  let recalled = {};
  let latest;
  onKeys({ u: undoMark, "Ctrl+z": undoMark }, signal);

  return async (params) => {
    latest = params;
    const key = params.get("picture");
    if (key && key !== recalled.key) recalled = { key, file: await storedPicture(key) };
    if (signal.aborted || params !== latest) return;
    const subject = key ? recalled.file : params.get("image");
    if (key && !subject) return fill(root, lostPicture());
    if (!page.isConnected) fill(root, page);
    panel.show(subject, params);
    words.show(params);
    refill(
      toolbar,
      h("h1", subject ? "Similar images" : "Results"),
      filterChips(params),
      h("div.row.end", subject && modes(params), filterButton()),
    );

    async function search(offset, k, stop) {
      const query = {
        ...filtersIn(params),
        crop: params.get("crop"),
        mode: params.get("mode"),
        offset,
        k,
      };
      const form = searchForm(subject, params);
      const answer = await post("search", form, { query, signal: stop }).catch(async (error) => {
        if (error.status === 404) await dropDeletedMarks(stop);
        throw error;
      });
      if (!offset) {
        panel.showPrediction(answer, params.has("text"));
        fill(verdict, verdictOn(answer, k, isFiltered(params)));
      }
      return answer.results.map((image) => ({ ...image, queryPicture: panel.picture }));
    }
    await gallery.show({
      page: key ? askingRarely(search) : search,
      tile: resultTile,
      empty: isFiltered(params) ? noMatchState : () => nothingElse(params),
      deepest: DEEPEST_OFFSET,
    });
  };
}

/** Each request uploads the picture, so one answer serves many pages. */
function askingRarely(search) {
  let [found, ended] = [[], false];
  return async (offset, limit, stop) => {
    if (!offset) [found, ended] = [[], false];
    if (!ended && found.length < offset + limit) {
      const more = await search(found.length, LARGEST_ANSWER, stop);
      found.push(...more);
      ended = more.length < LARGEST_ANSWER;
    }
    return found.slice(offset, offset + limit);
  };
}

function searchForm(subject, params) {
  const form = new FormData();
  if (params.has("text")) form.append("text", params.get("text"));
  if (subject) form.append(subject instanceof Blob ? "file" : "image", subject);
  for (const mark of marksIn(params))
    form.append(mark > 0 ? "positive" : "negative", Math.abs(mark));
  return form;
}

/** The first look-alike after the matches starts a part of its own. */
function resultTile(image, previous) {
  const [more, less] = [() => addMark(image, 1), () => addMark(image, -1)];
  const element = tile(image, {
    left: [
      tileButton("plus", "More like this", more, "on-picture.more"),
      tileButton("minus", "Less like this", less, "on-picture.less"),
    ],
    right: viewButton(image),
    keys: { "+": more, "=": more, "-": less },
  });
  return previous?.match && !image.match
    ? [h("li.divider", h("h2", "Look-alikes")), element]
    : element;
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

function nothingElse(params) {
  const text = params.has("text")
    ? "No image was found by these words."
    : "The collection has no other images to compare with.";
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
