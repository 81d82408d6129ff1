// Search: the start page until there is a query, then the results.

import { mountResults } from "./results.js";
import { mountStart } from "./start.js";

export function mount(root, signal) {
  let shown = null;
  signal.addEventListener("abort", () => shown?.leaving.abort());
  return (params) => {
    signal.throwIfAborted();
    const mountPart = ["image", "picture", "text"].some((name) => params.has(name))
      ? mountResults
      : mountStart;
    if (shown?.mountPart !== mountPart) {
      shown?.leaving.abort();
      const leaving = new AbortController();
      shown = { mountPart, leaving, show: mountPart(root, leaving.signal) };
    }
    return shown.show(params);
  };
}
