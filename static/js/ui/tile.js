// One image in a grid.

import { thumbnailUrl } from "../api.js";
import { h } from "../dom.js";
import { likelihood } from "../format.js";
import { go, searchLink } from "../router.js";
import { dot, iconButton } from "./controls.js";
import { keyListener } from "./keys.js";
import { openViewer } from "./viewer.js";

export function thumbnail(image, alt = image.name ?? "") {
  const onerror = (event) => event.target.classList.add("broken");
  return h("img", {
    loading: "lazy",
    decoding: "async",
    draggable: "false",
    alt,
    onerror,
    src: thumbnailUrl(image),
  });
}

export const tileButton = (symbol, name, action, kind = "on-picture") =>
  iconButton(symbol, name, action, { kind, tabindex: -1 });

export const viewButton = (image, kind) =>
  tileButton("expand", "Open the large view", () => openViewer(image), kind);

/** A click follows `href`, unless `onclick` prevents it. `keys` act while the tile has the focus. */
export function tile(image, { href = searchLink(image), onclick, left, right, keys }) {
  const shape = Math.min(Math.max(image.width / image.height, 0.7), 2);
  const onkeydown = keyListener({
    s: () => go(searchLink(image)),
    v: () => openViewer(image),
    ...keys,
  });
  return h(
    "li.tile",
    { style: { "--shape": shape }, "data-id": image.id, onkeydown },
    h(
      "a",
      { href, onclick, title: image.name, tabindex: -1, draggable: "false" },
      thumbnail(image, image.name || "Unnamed image"),
    ),
    h("div.tile-actions", h("span", left), h("span", right)),
    h(
      "div.tile-caption",
      verdict(image),
      image.match
        ? h("span.badge.score.match", "Match")
        : "score" in image && h("span.badge.score", { title: "Score" }, image.score.toFixed(2)),
    ),
  );
}

function verdict({ labels, guess }) {
  const badge = (kind, label, title, ending = "") =>
    h(`span.badge.${kind}`, { title }, dot(label), h("span.name", label + ending));
  if (labels.length) return labels.map((label) => badge("label", label));
  if (!guess) return null;
  return badge(
    "guess",
    guess.label,
    `The model's guess, ${likelihood(guess.probability)} sure`,
    "?",
  );
}
