// Where a match and its query overlap.

import { h, svg } from "../dom.js";

const LEAST_TURN = 3;

/** Lies over a picture of this size that is fitted into the same box. `corners` are fractions. */
export function outline(corners, { width, height }, style) {
  const points = corners.map(([x, y]) => `${x * width},${y * height}`).join(" ");
  return svg(
    "svg.overlap",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The overlap", style },
    svg("polygon.halo", { points }),
    svg("polygon", { points }),
  );
}

/** The query with its side of the overlap, for the large view of a result. */
export function matchNote({ match, queryPicture }) {
  const { mirrored, rotation } = match;
  const changes = [
    mirrored && "mirrored",
    Math.abs(rotation) >= LEAST_TURN &&
      `turned ${Math.abs(rotation)}° ${rotation > 0 ? "clockwise" : "anticlockwise"}`,
  ].filter(Boolean);
  const { src, naturalWidth: width, naturalHeight: height } = queryPicture;
  return h(
    "div.match-note",
    width > 0 &&
      h("div", h("img", { src, alt: "The query" }), outline(match.query, { width, height })),
    h(
      "p.hint",
      h("strong", "A match. "),
      "The outlines show what it shares with your picture",
      changes.length ? `, which is ${changes.join(" and ")}.` : ".",
    ),
  );
}
