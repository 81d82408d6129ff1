// The head of a page that lies below the library.

import { h } from "../dom.js";
import { icon } from "../ui/icons.js";

export function libraryHeading(title, ...rest) {
  const back = h(
    "a.button.square",
    { href: "#/library", "aria-label": "Back to the library" },
    icon("left"),
  );
  return h("div.toolbar", back, h("h1", title), rest);
}
