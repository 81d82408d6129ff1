// Addresses such as #/search?image=12. All that a view shows is in its address.

import { queryString } from "./api.js";

const SCROLLS = "lookalike-scrolls";
const scrollOfEntry = new Map(JSON.parse(sessionStorage.getItem(SCROLLS)));
let entry = null;
let listener = null;

export function route() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { path: path.length > 1 ? path : "/search", params: new URLSearchParams(query) };
}

export const link = (path, values) => `#${path}${queryString(values)}`;

/** The present address with some parameters replaced, and the large view closed. */
export function amended(changes) {
  const { path, params } = route();
  const values = Object.fromEntries([...params.keys()].map((name) => [name, params.getAll(name)]));
  return link(path, { ...values, view: null, ...changes });
}

/** From one search to the next, all stays but the old query's crop and words. */
export function searchLink({ id }) {
  const { path, params } = route();
  if (path !== "/search") return link("/search", { image: id });
  const marks = params
    .get("marks")
    ?.split(",")
    .filter((mark) => Math.abs(mark) !== id);
  return amended({ image: id, picture: null, crop: null, text: null, marks: marks?.join(",") });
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
  addEventListener("pagehide", () => {
    scrollOfEntry.set(entry, scrollY);
    sessionStorage.setItem(SCROLLS, JSON.stringify([...scrollOfEntry].slice(-100)));
  });
  arrive(false);
}

function arrive(keepScroll) {
  scrollOfEntry.set(entry, scrollY);
  entry = history.state?.entry ?? Math.random();
  history.replaceState({ ...history.state, entry }, "");
  if (keepScroll) scrollOfEntry.set(entry, scrollY);
  listener(route());
}
