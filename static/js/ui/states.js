// What a view shows in place of its content. Each says what to do next.

import { h } from "../dom.js";
import { openJobs } from "../jobs.js";
import { route } from "../router.js";
import { may } from "../session.js";
import { button, linkButton } from "./controls.js";
import { icon } from "./icons.js";

export function emptyState({ icon: symbol, title, text, level = "h2" }, ...actions) {
  return h(
    "div.state",
    h("span.emblem", icon(symbol)),
    h(level, title),
    h("p", text),
    h("div.row", actions),
  );
}

export const loadingState = (text = "Loading…") =>
  h("div.state.loading", h("span.spinner"), h("p", text));

export function errorState(error, retry, level) {
  const content = { icon: "alert", title: "That did not work", text: error.message, level };
  const plain = `#${route().path}`;
  // What the server refuses once, it refuses again.
  const refused = [404, 413, 422].includes(error.status) && location.hash.startsWith(`${plain}?`);
  const state = emptyState(
    content,
    refused ? linkButton("Start over", plain) : button("Try again", retry),
  );
  state.role = "alert";
  return state;
}

export function noImagesState(level) {
  if (openJobs("scan").length)
    return loadingState("A folder is being scanned. Its images appear here as they come.");
  const text = may("write")
    ? "Add some images, and you can search them at once. Label a few, and Lookalike learns your categories."
    : "There is nothing to show until someone with a write key adds images.";
  return emptyState(
    { icon: "image", title: "Your collection is empty", text, level },
    may("write") &&
      linkButton("Add your first images", "#/library/add", { icon: "plus", kind: "primary" }),
  );
}
