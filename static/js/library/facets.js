// The library's side: browse by label, guess and folder.

import { get } from "../api.js";
import { status } from "../collection.js";
import { h, phone, refill } from "../dom.js";
import { fileName, number } from "../format.js";
import { amended } from "../router.js";
import { dot, shortList } from "../ui/controls.js";
import { NO_FILTERS, isFiltered } from "../ui/filters.js";
import { icon } from "../ui/icons.js";

const SHOWN = 6;

export function facets(signal) {
  const content = h("nav.facets", { "aria-label": "Browse" });
  const element = h("details.side.browse", h("summary.button", icon("library"), "Browse"), content);
  const expanded = new Set();
  const fold = () => (element.open = !phone.matches);
  phone.addEventListener("change", fold, { signal });
  content.addEventListener("click", (event) => event.target.closest("a") && fold());
  fold();
  let latest;

  function group(title, entries) {
    const list = h("ul", {
      onclick: (event) => event.target.closest(".more") && expanded.add(title),
    });
    const chosen = entries.findIndex(({ current }) => current);
    const shown = expanded.has(title) || chosen >= SHOWN ? Math.max(500, chosen + 1) : SHOWN;
    return entries.length > 0 && [h("h2.overline", title), shortList(list, entries, entry, shown)];
  }

  async function show(params) {
    latest = params;
    const [guesses, folders] = await Promise.all([
      get("guesses", {}, signal),
      folderEntries(params, signal),
    ]);
    if (params !== latest) return;
    refill(
      content,
      h("ul", overview(params).map(entry)),
      group("Labels", classEntries("label", status.classes, params)),
      group("Guesses", [
        ...unknownEntry(guesses, params),
        ...classEntries("guess", guesses.items, params),
      ]),
      group("Folders", folders),
    );
  }
  return { element, show };
}

const only = (filter) => amended({ ...NO_FILTERS, ...filter });

function entry({ name, count, href, mark, current }) {
  const attributes = { href, "aria-current": current ? "true" : null };
  return h(
    "li",
    h("a", attributes, mark, h("span.name", name), count >= 0 && h("span.amount", number(count))),
  );
}

function overview(params) {
  const unlabelled = {
    count: status.images - status.labelled,
    current: params.get("labelled") === "false",
  };
  return [
    {
      name: "All images",
      mark: icon("library"),
      href: only(),
      count: status.images,
      current: !isFiltered(params),
    },
    { name: "Unlabelled", mark: icon("tag"), href: only({ labelled: false }), ...unlabelled },
    { name: "Duplicates", mark: icon("copies"), href: "#/library/duplicates" },
  ];
}

function unknownEntry({ unknown: count }, params) {
  const [href, current] = [only({ guessed: false }), params.get("guessed") === "false"];
  return status.model && count
    ? [{ name: "Unknown", mark: icon("help"), href, count, current }]
    : [];
}

function classEntries(kind, counts, params) {
  return counts.map(({ name, count }) => {
    return {
      name,
      count,
      mark: dot(name),
      href: only({ [kind]: name }),
      current: params.get(kind) === name,
    };
  });
}

/** The chosen folder's sub-folders or, if it has none, its siblings. */
async function folderEntries(params, signal) {
  const above = (folder) => folder.split("/").slice(0, -1).join("/");
  const chosen = params.get("folder") ?? "";
  let parent = chosen;
  let { items } = await get("folders", { parent }, signal);
  if (!items.length && parent)
    ({ items } = await get("folders", { parent: (parent = above(parent)) }, signal));
  const up = {
    name: `Out of ${fileName(parent)}`,
    mark: icon("left"),
    href: only({ folder: above(parent) }),
  };
  const entries = items.map(({ name, count }) => {
    return {
      name: fileName(name),
      count,
      mark: icon("folder"),
      href: only({ folder: name }),
      current: name === chosen,
    };
  });
  return parent ? [up, ...entries] : entries;
}
