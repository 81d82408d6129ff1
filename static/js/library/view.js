// The library: every image, by label, guess or folder.

import { get } from "../api.js";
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
  ["newest", "Newest first"],
  ["oldest", "Oldest first"],
  ["mixed", "Shuffled"],
];
const TYPING_PAUSE_MS = 300;
const LARGEST_LISTING = 10_000;

export function mount(root, signal) {
  const [side, gallery, tools] = [facets(signal), new Gallery(signal), listingTools()];
  const [total, chips] = [h("span.hint.total"), h("div.row.chips")];
  const toolbar = h("div.toolbar", h("h1", "Library"), total, chips, tools.element);
  const selection = may("write") ? new Selection(gallery, () => everything(signal), signal) : null;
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
    async function page(offset, limit, stop) {
      const answer = await list(params, offset, limit, stop);
      fill(total, counted(answer.total, "image"));
      return answer.items;
    }
    selection?.clear();
    tools.show(params);
    fill(chips, filterChips(params));
    const empty = () => (status.images ? noMatchState() : noImagesState());
    return Promise.all([
      side.show(params),
      gallery.show({ page, empty, tile: (image) => libraryTile(image, selection) }),
    ]);
  };
}

function list(params, offset, limit, signal) {
  return get("images", { ...filtersIn(params), order: params.get("order"), offset, limit }, signal);
}

async function everything(signal) {
  const { params } = route();
  const images = [];
  for (;;) {
    const { items } = await list(params, images.length, LARGEST_LISTING, signal);
    images.push(...items);
    if (items.length < LARGEST_LISTING) return images;
  }
}

/** These stay in place from one listing to the next, so that typing is not interrupted. */
function listingTools() {
  const name = h("input", {
    type: "search",
    placeholder: "File name",
    "aria-label": "Find by file name",
    oninput,
  });
  const order = select(ORDERS, null, {
    "aria-label": "Order",
    onchange: () => go(amended({ order: order.value })),
  });
  let timer;
  function oninput() {
    const find = () =>
      go(amended({ name: name.value.trim() }), { replace: route().params.has("name") });
    clearTimeout(timer);
    timer = setTimeout(() => name.isConnected && find(), TYPING_PAUSE_MS);
  }
  function show(params) {
    if (name.value.trim() !== params.get("name")) name.value = params.get("name") ?? "";
    order.value = params.get("order") ?? "newest";
  }
  return { element: h("div.row.end", name, order, filterButton()), show };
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
