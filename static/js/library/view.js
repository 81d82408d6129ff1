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

const ORDERS = [["newest", "Newest first"], ["oldest", "Oldest first"], ["mixed", "Shuffled"]];
const LARGEST_LISTING = 10_000;

export function mount(root, signal) {
  const [side, gallery, toolbar, total] = [facets(signal), new Gallery(signal), h("div.toolbar"), h("span.hint.total")];
  const selection = may("write") ? new Selection(gallery, () => everything(signal), signal) : null;
  fill(root, h("div.page.split.library", side.element, h("section", toolbar, gallery.element, selection?.bar)));
  on("changed", () => side.show(route().params), signal);
  on("status", () => gallery.images.length || (status.images && gallery.reload()), signal);

  return (params) => {
    async function page(offset, limit, stop) {
      const answer = await list(params, offset, limit, stop);
      fill(total, counted(answer.total, "image"));
      return answer.items;
    }
    selection?.clear();
    fill(toolbar, h("h1", "Library"), total, filterChips(params), h("div.row.end", tools(params)));
    const empty = () => (status.images ? noMatchState() : noImagesState());
    return Promise.all([side.show(params), gallery.show({ page, empty, tile: (image) => libraryTile(image, selection) })]);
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

function tools(params) {
  const setter = (name) => (event) => go(amended({ [name]: event.target.value.trim() }));
  const name = { type: "search", value: params.get("name"), placeholder: "File name", "aria-label": "Find by file name" };
  return [
    h("input", { ...name, onchange: setter("name") }),
    select(ORDERS, params.get("order"), { "aria-label": "Order", onchange: setter("order") }),
    filterButton(params),
  ];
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
    right: tileButton("search", "Find similar", () => go(searchLink(image)), "on-picture.pointer-only"),
    keys: selection && { x: (event) => selection.toggle(image, event) },
  });
}
