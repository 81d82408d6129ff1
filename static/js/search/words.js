// The box for searching by words, alone or beside a picture.

import { h } from "../dom.js";
import { amended, go } from "../router.js";

/** Its `show(params)` leaves alone what is being typed, unless the address has other words. */
export function wordBox() {
  const input = h("input", { type: "search", "aria-label": "Search by words" });
  function onsubmit(event) {
    event.preventDefault();
    go(amended({ text: input.value.trim() }));
  }
  let shown;
  function show(params) {
    const beside = params.has("image") || params.has("picture");
    input.placeholder = beside ? "Add words" : "Search by words";
    if (shown !== (shown = params.get("text"))) input.value = shown ?? "";
  }
  const form = h(
    "form.row.joined.words",
    { role: "search", onsubmit },
    input,
    h("button.button", "Search"),
  );
  return { element: form, show };
}
