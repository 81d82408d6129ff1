// Line icons on a 24 by 24 grid.

import { svg } from "../dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const FRAME = "M6 4h12a2 2 0 0 1 2 2v12a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2z";

const PATHS = {
  alert: `${ring(12, 12, 9)}M12 7.5v5.5M12 16.4v.1`,
  camera: `M3 8h4l2-3h6l2 3h4v11H3z${ring(12, 13, 3.2)}`,
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  copies: "M9 9h11v11H9zM5 15H4V4h11v1",
  crop: "M7 3v14h14M3 7h14v14",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  edit: "M4 20l1-4.5L16 4.5 19.5 8 8.5 19zM13.5 7l3.5 3.5",
  expand: "M14 4h6v6M20 4l-6 6M10 20H4v-6M4 20l6-6",
  filter: "M4 7h16M7 12h10M10 17h4",
  folder: "M3 6h6.5l2 2.5H21V19H3z",
  help: `${ring(12, 12, 9)}M9.5 9.7a2.5 2.5 0 1 1 3.7 2.1c-.8 .5-1.2 1-1.2 1.8M12 16.7v.1`,
  image: `${FRAME}${ring(9, 9.5, 1.3)}M5 19l9-7 6 5`,
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  left: "M14.5 6l-6 6 6 6",
  library: "M4 4h6.5v6.5H4zM13.5 4H20v6.5h-6.5zM4 13.5h6.5V20H4zM13.5 13.5H20V20h-6.5z",
  minus: "M5 12h14",
  model: `${ring(12, 5.5, 2.5)}${ring(5.5, 18, 2.5)}${ring(18.5, 18, 2.5)}M10.8 7.8l-4.1 7.9M13.2 7.8l4.1 7.9`,
  plus: "M12 5v14M5 12h14",
  right: "M9.5 6l6 6-6 6",
  search: `${ring(10.5, 10.5, 6.5)}M15.5 15.5L20 20`,
  spark: "M12 3l2.2 6.8L21 12l-6.8 2.2L12 21l-2.2-6.8L3 12l6.8-2.2z",
  tag: "M4 4h7.5l9 9-7.5 7.5-9-9zM8.5 8.5v.1",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  trash: "M4 7h16M9.5 7V4h5v3M6.5 7l1 13h9l1-13",
  undo: "M8.5 5L4 9.5 8.5 14M4 9.5h10.5a5 5 0 0 1 0 10H11",
  upload: "M12 16V5M7.5 9L12 4.5 16.5 9M5 20h14",
};

export function icon(name) {
  return svg(
    "svg.icon",
    { viewBox: "0 0 24 24", "aria-hidden": true },
    svg("path", { d: PATHS[name] }),
  );
}
