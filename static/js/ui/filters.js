// The filters that search and library share. They live in the address, under the API's own names.

import { status } from "../collection.js";
import { h } from "../dom.js";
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
  folder: (value) => `Folder: ${value}`,
  name: (value) => `Name: ${value}`,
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
      h("span.clip", text),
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
  };
  const where = h(
    "textarea",
    { rows: 2, placeholder: "colour=red\nprice<=20" },
    params.getAll("where").join("\n"),
  );
  const body = [
    h("div.pair", field("Label", controls.label), field("The model's guess", controls.guess)),
    h("div.pair", field("Show", controls.labelled), field("Folder", controls.folder)),
    field("File name contains", controls.name),
    field("Metadata, one condition a line", where),
  ];
  if (!(await showDialog({ title: "Filter", body, accept: "Apply" }))) return;
  const values = Object.entries(controls).map(([name, control]) => [name, control.value.trim()]);
  go(
    amended({
      ...Object.fromEntries(values),
      where: where.value.split("\n").map((line) => line.trim()),
    }),
  );
}
