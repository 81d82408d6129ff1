// Addresses such as #/search?image=12. All that a view shows is in its address.

import { queryString } from "./api.js";

const scrollOfEntry = new Map();
let entry = null;
let listener = null;

export function route() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { path: path.length > 1 ? path : "/search", params: new URLSearchParams(query) };
}

export const link = (path, values) => `#${path}${queryString(values)}`;
export const searchLink = (image) => link("/search", { image: image.id });

/** The present address with some parameters replaced, and the large view closed. */
export function amended(changes) {
  const { path, params } = route();
  const values = Object.fromEntries([...params.keys()].map((name) => [name, params.getAll(name)]));
  return link(path, { ...values, view: null, ...changes });
}

export function go(address, { replace = false, keepScroll = false, state = null } = {}) {
  history[replace ? "replaceState" : "pushState"](state, "", address);
  arrive(keepScroll);
}

/** Where the page was scrolled to when this history entry was left. */
export const rememberedScroll = () => scrollOfEntry.get(entry) ?? 0;

export function startRouter(onRoute) {
  listener = onRoute;
  // The browser would restore the position before the pictures are there.
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => arrive(false));
  arrive(false);
}

function arrive(keepScroll) {
  scrollOfEntry.set(entry, scrollY);
  entry = history.state?.entry ?? Math.random();
  history.replaceState({ ...history.state, entry }, "");
  if (keepScroll) scrollOfEntry.set(entry, scrollY);
  listener(route());
}
