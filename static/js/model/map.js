// The synthesized space in two dimensions, with a thumbnail for each image.

import { hueOf } from "../collection.js";
import { h, phone } from "../dom.js";
import { searchLink } from "../router.js";
import { dot } from "../ui/controls.js";
import { arrowKeys } from "../ui/keys.js";
import { thumbnail } from "../ui/tile.js";

const CELLS_PER_IMAGE = 1.9; // the empty cells are what sets clusters apart
const SHAPE = 1.9;
const FEWEST_CELLS = 100;
const PHONE_COLUMNS = 13;
const LEGEND = 60;

const classOf = (image) => image.label ?? image.guess?.label;

export function imageMap(images) {
  const cells = Math.max(images.length * CELLS_PER_IMAGE, FEWEST_CELLS);
  const columns = phone.matches ? PHONE_COLUMNS : Math.ceil(Math.sqrt(cells * SHAPE));
  const rows = Math.ceil(cells / columns);
  const placed = snapToGrid(images, columns, rows);
  const map = h("ul.map", { style: { "--columns": columns, "--rows": rows } }, placed.map(pin));
  arrowKeys(map)();
  return [h("div.scroller", map), legend(placed, [...map.children])];
}

/** Gives each image the nearest free cell, so that none hides another. In reading order. */
function snapToGrid(images, columns, rows) {
  const free = Array.from({ length: columns * rows }, (_, cell) => ({
    column: cell % columns,
    row: Math.floor(cell / columns),
  }));
  const placed = images.map((image) => {
    // The margin leaves clusters at the edge room to spread both ways.
    const [x, y] = [1 + image.x * (columns - 3), 1 + image.y * (rows - 3)];
    const distances = free.map(({ column, row }) => Math.hypot(column - x, row - y));
    return { image, ...free.splice(distances.indexOf(Math.min(...distances)), 1)[0] };
  });
  return placed.sort((a, b) => a.row - b.row || a.column - b.column);
}

function pin({ image, column, row }) {
  const name = classOf(image);
  const style = { "grid-area": `${row + 1} / ${column + 1}`, "--hue": name ? hueOf(name) : 0 };
  const title = name ? `${name}${image.label ? "" : "?"} · ${image.name}` : image.name;
  return h(
    name ? "li.classed" : "li",
    { style },
    h("a", { href: searchLink(image), title, tabindex: -1 }, thumbnail(image)),
  );
}

/** Pressing a class fades the others. */
function legend(placed, pins) {
  const names = [...new Set(placed.map(({ image }) => classOf(image)).filter(Boolean))]
    .sort()
    .slice(0, LEGEND);
  let chosen = null;
  function choose(name) {
    chosen = name === chosen ? null : name;
    buttons.forEach((button, index) => (button.ariaPressed = names[index] === chosen));
    pins.forEach((each, index) =>
      each.classList.toggle("faded", chosen !== null && classOf(placed[index].image) !== chosen),
    );
  }
  const buttons = names.map((name) =>
    h(
      "button.chip",
      { "aria-pressed": false, onclick: () => choose(name) },
      dot(name),
      h("span.name", name),
    ),
  );
  return h("div.row.tight", { role: "group", "aria-label": "Pick out a class" }, buttons);
}
