// Held-out accuracy after each CGP and EM step.

import { h, svg } from "../dom.js";
import { percent } from "../format.js";

const [WIDTH, HEIGHT] = [360, 210];
const PLOT = { left: 42, right: WIDTH - 16, top: 14, bottom: HEIGHT - 28 };
const STAGES = {
  labels: "The labels alone",
  cgp: "CGP: operators evolve",
  em: "EM: unlabelled images join in",
  metric: "EM again, in a metric learned from the guesses",
};

export function roundsChart(rounds) {
  if (!rounds.length) return h("p.hint", "This method trains in one step.");
  const values = rounds.map(({ accuracy }) => accuracy);
  const high = Math.min(Math.ceil(Math.max(...values) * 10 + 0.01), 10) / 10;
  const low = Math.max(Math.min(Math.floor(Math.min(...values) * 10) / 10, high - 0.2), 0);
  const x = (index) => PLOT.left + ((index + 0.5) / rounds.length) * (PLOT.right - PLOT.left);
  const y = (value) => PLOT.bottom - ((value - low) / (high - low)) * (PLOT.bottom - PLOT.top);
  const describe = ({ round, stage, accuracy }) =>
    `round ${round}, ${stage.length > 3 ? stage : stage.toUpperCase()}: ${percent(accuracy)}`;

  const gridLine = (value) => [
    svg("line.rule", { x1: PLOT.left, x2: PLOT.right, y1: y(value), y2: y(value) }),
    svg("text", { x: PLOT.left - 8, y: y(value) + 4, "text-anchor": "end" }, percent(value)),
  ];
  const point = (step, index) => [
    step.chosen && svg("circle.chosen", { cx: x(index), cy: y(step.accuracy), r: 9 }),
    svg(
      `circle.${step.stage}`,
      { cx: x(index), cy: y(step.accuracy), r: 4.5 },
      svg("title", describe(step)),
    ),
    step.round !== rounds[index - 1]?.round &&
      svg("text", { x: x(index), y: HEIGHT - 8, "text-anchor": "middle" }, String(step.round)),
  ];
  const chosen = rounds.find((step) => step.chosen);
  const stages = Object.entries(STAGES).filter(([stage]) =>
    rounds.some((step) => step.stage === stage),
  );
  return [
    svg(
      "svg.rounds",
      {
        viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
        role: "img",
        "aria-label": rounds.map(describe).join("; "),
      },
      [low, (low + high) / 2, high].map(gridLine),
      svg("polyline", {
        points: values.map((value, index) => `${x(index)},${y(value)}`).join(" "),
      }),
      rounds.map(point),
    ),
    h(
      "ul.legend",
      stages.map(([stage, text]) => h("li", h(`span.dot.${stage}`), text)),
    ),
    chosen && h("p.hint", `The ring marks the step that was kept (${describe(chosen)}).`),
  ];
}
