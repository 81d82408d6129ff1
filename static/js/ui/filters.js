// The filters that search and library share. They live in the address, under the API's own names.

import { get } from "../api.js";
import { status } from "../collection.js";
import { fill, h } from "../dom.js";
import { amended, go, route } from "../router.js";
import { may } from "../session.js";
import { button, field, linkButton, select } from "./controls.js";
import { showDialog } from "./dialog.js";
import { icon } from "./icons.js";
import { emptyState } from "./states.js";

const WORDING = {
  label: (value) => `Label: ${value}`,
  guess: (value) => `Guess: ${value}`,
  labelled: (value) => (value === "true" ? "Labelled" : "Unlabelled"),
  guessed: (value) => (value === "true" ? "Has a guess" : "Unknown to the model"),
  not_label: (value) => `Not: ${value}`,
  skipped: (value) => (value === "true" ? "Skipped" : "Not skipped"),
  folder: (value) => `Folder: ${value}`,
  name: (value) => `Name: ${value}`,
  q: (value) => `Words: ${value}`,
  taken_from: (value) => `Taken from ${value}`,
  taken_to: (value) => `Taken until ${value}`,
  where: (value) => value,
};
const NAMES = Object.keys(WORDING);

export const NO_FILTERS = Object.fromEntries(NAMES.map((name) => [name, null]));
export const filtersIn = (params) =>
  Object.fromEntries(NAMES.map((name) => [name, params.getAll(name)]));
export const isFiltered = (params) => NAMES.some((name) => params.has(name));
export const filterButton = () =>
  button("Filter", () => editFilters(route().params), { icon: "filter" });

export function filterChips(params) {
  const chip = (name, value) => {
    const href = amended({ [name]: params.getAll(name).filter((other) => other !== value) });
    const text = WORDING[name](value);
    return h(
      "a.chip.removable",
      { href, "aria-label": `Remove filter ${text}` },
      h("span.name", text),
      icon("close"),
    );
  };
  return NAMES.flatMap((name) => params.getAll(name).map((value) => chip(name, value)));
}

export function noMatchState() {
  const content = {
    icon: "filter",
    title: "No image matches",
    text: "Loosen the filters to see more.",
  };
  return emptyState(content, linkButton("Clear filters", amended(NO_FILTERS)));
}

async function editFilters(params) {
  const text = (name, placeholder) =>
    h("input", { type: "text", value: params.get(name), placeholder });
  const classes = (name) => {
    const names = new Set([...status.classes.map((each) => each.name), ...params.getAll(name)]);
    const options = [["", "Any"], ...[...names].map((each) => [each, each])];
    return may("read") ? select(options, params.get(name)) : text(name);
  };
  const controls = {
    label: classes("label"),
    guess: classes("guess"),
    labelled: select(
      [
        ["", "All images"],
        ["true", "Labelled"],
        ["false", "Unlabelled"],
      ],
      params.get("labelled"),
    ),
    folder: text("folder", "2019/summer"),
    name: text("name"),
    taken_from: text("taken_from", "2019"),
    taken_to: text("taken_to", "2020-06-30"),
  };
  const where = h(
    "textarea",
    { rows: 2, placeholder: "colour!=red\nprice<=20" },
    params.getAll("where").join("\n"),
  );
  const body = [
    h("div.pair", field("Label", controls.label), field("The model's guess", controls.guess)),
    h("div.pair", field("Show", controls.labelled), field("Folder", controls.folder)),
    may("read") && folderList(controls.folder),
    field("File name contains", controls.name),
    may("read") &&
      h("div.pair", field("Taken from", controls.taken_from), field("Until", controls.taken_to)),
    field("Metadata, one condition a line", where),
  ];
  const chosen = () => ({
    ...Object.fromEntries(
      Object.entries(controls).map(([name, { value }]) => [name, value.trim()]),
    ),
    where: where.value.split("\n").map((line) => line.trim()),
  });
  const act = () => tryFilters(chosen());
  if (await showDialog({ title: "Filter", body, accept: "Apply", act })) go(amended(chosen()));
}

/** A visitor cannot list. No image has the id 0, but a search says so only if the filters are sound. */
async function tryFilters(filters) {
  if (may("read")) return get("images", { ...filters, limit: 0 });
  await get("images/0/similar", filters).catch((error) => {
    if (error.status !== 404) throw error;
  });
}

/** Suggests the folders beside and below the one that `input` holds. */
function folderList(input) {
  const list = h("datalist", { id: "folders" });
  async function suggest() {
    const typed = input.value;
    const parents = new Set([typed.split("/").slice(0, -1).join("/"), typed]);
    const answers = await Promise.all([...parents].map((parent) => get("folders", { parent })));
    const names = new Set(answers.flatMap(({ items }) => items.map(({ name }) => name)));
    if (typed === input.value)
      fill(
        list,
        [...names].map((value) => h("option", { value })),
      );
  }
  input.setAttribute("list", list.id);
  input.addEventListener("input", suggest);
  suggest();
  return list;
}
