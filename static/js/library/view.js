// The library: every image, by label, guess or folder.

import { get, getAll } from "../api.js";
import { status } from "../collection.js";
import { fill, h } from "../dom.js";
import { on } from "../events.js";
import { counted } from "../format.js";
import { amended, go, route, searchLink } from "../router.js";
import { may } from "../session.js";
import { select } from "../ui/controls.js";
import { filterButton, filterChips, filtersIn, noMatchState } from "../ui/filters.js";
import { Gallery } from "../ui/gallery.js";
import { noImagesState } from "../ui/states.js";
import { tile, tileButton } from "../ui/tile.js";
import { openViewer } from "../ui/viewer.js";
import { facets } from "./facets.js";
import { Selection } from "./selection.js";

const ORDERS = [
  ["newest", "Newest"],
  ["oldest", "Oldest"],
  ["taken", "Last taken"],
  ["taken_oldest", "First taken"],
  ["mixed", "Shuffled"],
  ["probability", "Likeliest"],
];
const TYPING_PAUSE_MS = 300;

export function mount(root, signal) {
  const [side, gallery, tools] = [facets(signal), new Gallery(signal), listingTools()];
  const [total, chips] = [h("span.hint.total"), h("div.row.chips")];
  const toolbar = h("div.toolbar", h("h1", "Library"), total, chips, tools.element);
  let listing; // what the address asks for; aborting it ends what was begun for it
  const everything = () => getAll("images", listing.query, listing.stop.signal);
  const selection = may("write") ? new Selection(gallery, everything, signal) : null;
  fill(
    root,
    h(
      "div.page.split.library",
      side.element,
      h("section", toolbar, gallery.element, selection?.bar),
    ),
  );
  on("changed", () => side.show(route().params), signal);

  return (params) => {
    const query = { ...filtersIn(params), order: orderIn(params) };
    listing?.stop.abort();
    listing = { query, stop: new AbortController() };
    async function page(offset, limit, stop) {
      const answer = await get("images", { ...query, offset, limit }, stop);
      fill(total, counted(answer.total, "image"));
      return answer.items;
    }
    selection?.clear();
    tools.show(params);
    fill(chips, filterChips(params));
    const empty = () => (status.images ? noMatchState() : noImagesState());
    return Promise.all([
      side.show(params),
      gallery.show({
        page,
        empty,
        tile: (image) => libraryTile(image, selection),
        replaced: () => selection?.prune(),
      }),
    ]);
  };
}

/** Only the guesses of one class have an order of probability, and it is their default. */
function orderIn(params) {
  const ranked = params.getAll("guess").length === 1;
  const order = params.get("order") ?? "probability";
  return order === "probability" && !ranked ? "newest" : order;
}

/** These stay in place from one listing to the next, so that typing is not interrupted. */
function listingTools() {
  const words = h("input", {
    type: "search",
    placeholder: "Find by words",
    "aria-label": "Find by words",
    oninput,
  });
  const order = select(ORDERS, null, {
    "aria-label": "Order",
    onchange: () => go(amended({ order: order.value })),
  });
  let timer;
  function oninput() {
    const find = () => go(amended({ q: words.value.trim() }), { replace: route().params.has("q") });
    clearTimeout(timer);
    timer = setTimeout(() => words.isConnected && find(), TYPING_PAUSE_MS);
  }
  function show(params) {
    if (words.value.trim() !== params.get("q")) words.value = params.get("q") ?? "";
    order.value = orderIn(params);
    order.lastChild.hidden = order.lastChild.disabled = params.getAll("guess").length !== 1;
  }
  return { element: h("div.row.end", words, order, filterButton()), show };
}

function libraryTile(image, selection) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (selection && (selection.active || event.shiftKey)) selection.toggle(image, event);
    else openViewer(image);
  }
  return tile(image, {
    href: amended({ view: image.id }),
    onclick,
    left: selection?.checkbox(image),
    right: tileButton(
      "search",
      "Find similar",
      () => go(searchLink(image)),
      "on-picture.pointer-only",
    ),
    keys: selection && { x: (event) => selection.toggle(image, event) },
  });
}
