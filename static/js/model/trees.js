// Composite operators as trees, growing to the right so that features' long names have room.

import { h, svg } from "../dom.js";
import { labelChip, shortList } from "../ui/controls.js";

const [COLUMN, ROW, LETTER, NODE_HEIGHT] = [56, 30, 7.3, 24];
const SIGNS = {
  ADD: "+",
  SUB: "−",
  MUL: "×",
  DIV: "÷",
  MAX: "max",
  MIN: "min",
  SQR: "√",
  LOG: "log",
};
const SHOWN = 8;

const size = (node) => node.children.reduce((total, child) => total + size(child), 1);

export function operatorTrees(operators) {
  if (!operators.length) return h("p.hint", "This method evolves no operators.");
  // The largest say the most, and trees of like size make level rows.
  const numbered = operators.map((operator, index) => ({ ...operator, number: index + 1 }));
  numbered.sort((a, b) => size(b.tree) - size(a.tree));
  return shortList(h("ul.operators"), numbered, operatorFigure, SHOWN);
}

function operatorFigure({ formula, tree, number, label }) {
  const nodes = [];
  layOut(tree, 0, nodes);
  const width = Math.max(...nodes.map((node) => node.x + node.width)) + 2;
  const height = Math.max(...nodes.map((node) => node.y)) + ROW / 2;
  const drawing = svg(
    "svg.tree",
    { viewBox: `0 0 ${width} ${height}`, style: { "--width": `${width}px` }, "aria-hidden": true },
    nodes.map(branches),
    nodes.map(box),
  );
  return h(
    "li",
    label ? h("h3", labelChip(label)) : h("h3.overline", `Operator ${number}`),
    h(
      "div.scroller",
      { tabindex: 0, role: "img", "aria-label": `The tree of operator ${number}` },
      drawing,
    ),
    h("code", formula),
  );
}

/** A long sum is drawn as one node. */
const inputs = ({ name, children }) =>
  children.flatMap((child) => (name === "ADD" && child.name === name ? inputs(child) : [child]));

/** Leaves take a row each, and a parent sits midway between its children. */
function layOut(node, depth, nodes) {
  const { name } = node;
  const below = inputs(node).map((child) => layOut(child, depth + 1, nodes));
  const kind = below.length ? "operation" : Number.isNaN(Number(name)) ? "feature" : "constant";
  const text = below.length ? (SIGNS[name.slice(0, 3)] ?? name) : name;
  const leaves = nodes.filter((node) => !node.below.length).length;
  const y = below.length ? (below[0].y + below.at(-1).y) / 2 : (leaves + 0.5) * ROW;
  nodes.push({
    kind,
    text,
    below,
    x: depth * COLUMN + 1,
    y,
    width: Math.max(text.length * LETTER + 16, NODE_HEIGHT),
  });
  return nodes.at(-1);
}

function branches({ x, y, width, below }) {
  const [start, bend] = [x + width, x + (width + COLUMN) / 2];
  return below.map((child) =>
    svg("path", { d: `M${start} ${y}C${bend} ${y} ${bend} ${child.y} ${child.x} ${child.y}` }),
  );
}

function box({ kind, text, x, y, width }) {
  const shape = {
    x,
    y: y - NODE_HEIGHT / 2,
    width,
    height: NODE_HEIGHT,
    rx: kind === "operation" ? NODE_HEIGHT / 2 : 6,
  };
  return svg(`g.${kind}`, svg("rect", shape), svg("text", { x: x + width / 2, y }, text));
}
