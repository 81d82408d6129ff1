// Buttons, fields and other small parts that every view uses.

import { hueOf, status } from "../collection.js";
import { fill, h } from "../dom.js";
import { number } from "../format.js";
import { amended } from "../router.js";
import { icon } from "./icons.js";

/** While `action` is under way, further clicks are ignored. */
export function button(text, action, { icon: symbol, kind, key, ...attributes } = {}) {
  const element = h(
    kind ? `button.button.${kind}` : "button.button",
    { type: "button", onclick, ...attributes },
    [symbol && icon(symbol), text && h("span", text), key && keyHint(key)],
  );
  async function onclick(event) {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action(event);
    } finally {
      element.ariaBusy = null;
    }
  }
  return element;
}

export function iconButton(symbol, name, action, attributes) {
  return button(null, action, {
    icon: symbol,
    kind: "square",
    title: name,
    "aria-label": name,
    ...attributes,
  });
}

export function linkButton(text, href, { icon: symbol, kind, ...attributes } = {}) {
  return h(
    kind ? `a.button.${kind}` : "a.button",
    { href, ...attributes },
    symbol && icon(symbol),
    h("span", text),
  );
}

/** `input` holds the attributes of the file input, such as `multiple`. */
export function fileButton(text, onFiles, { input: attributes, ...options }) {
  const input = h("input", { type: "file", hidden: true, ...attributes });
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = ""; // so that the same file can be chosen again
    if (files.length) onFiles(files);
  });
  return [button(text, () => input.click(), options), input];
}

export const keyHint = (key) => h("kbd.key-hint", { "aria-hidden": true }, key);
export const field = (name, control) => h("label.field", h("span", name), control);
/** Lines break after its slashes. */
export const pathText = (path) => path.split(/(?<=[/\\])/).map((part) => [part, h("wbr")]);
export const dot = (label) => h("span.dot", { style: { "--hue": hueOf(label) } });
export const labelChip = (label) => h("span.chip", dot(label), h("span.name", label));

/** `options` are [value, text] pairs. */
export function select(options, chosen, attributes = {}) {
  return h(
    "select",
    attributes,
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}

let listsMade = 0;

/** A text box that offers the labels in use, and its list of them. */
export function labelInput(attributes) {
  const list = h("datalist", { id: `labels-${++listsMade}` });
  const offer = () =>
    fill(
      list,
      status.classes.map(({ name }) => h("option", { value: name })),
    );
  const options = {
    type: "text",
    list: list.id,
    maxlength: 200,
    autocomplete: "off",
    autocapitalize: "none",
  };
  return [h("input", { ...options, onfocus: offer, ...attributes }), list];
}

/** What was typed, spelt like the label in use that it differs from only in case. */
export function typedLabel(input) {
  const typed = input.value.trim().replace(/\s+/g, " ").normalize();
  const names = status.classes.map(({ name }) => name);
  if (names.includes(typed)) return typed;
  return names.find((name) => name.toLowerCase() === typed.toLowerCase()) ?? (typed || null);
}

/** A list that draws its first few items, and the rest on request. */
export function shortList(list, items, draw, shown) {
  const showMore = () => {
    shortList(list, items, draw, shown + 500);
    list.children[shown].querySelector("a, button")?.focus();
  };
  const rest = items.length - shown;
  const more =
    rest > 0 &&
    h("li.more", button(`Show ${number(Math.min(rest, 500))} more`, showMore, { kind: "quiet" }));
  return fill(list, items.slice(0, shown).map(draw), more);
}

/** Links that move the address's `parameter` by a page of `size`. */
export function pager(parameter, offset, size, total) {
  const to = (text, start) =>
    linkButton(text, amended({ [parameter]: Math.max(start, 0) || null }));
  return h(
    "div.row",
    offset > 0 && to("Previous", offset - size),
    offset + size < total && to("Next", offset + size),
  );
}

export const meter = (share, style) => h("span.meter", { style: { "--share": share, ...style } });

/** `tabs` are [text, address] pairs. */
export function tabLinks(name, tabs, current) {
  const tab = ([text, href]) =>
    h("a", { href, "aria-current": href === current ? "page" : null }, text);
  return h("nav.segments", { "aria-label": name }, tabs.map(tab));
}
