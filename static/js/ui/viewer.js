// The large view. It is open while the address has `view=ID`, so Back closes it.

import { get, previewUrl, thumbnailUrl } from "../api.js";
import { fill, h } from "../dom.js";
import { amended, go, route } from "../router.js";
import { outline } from "../search/overlap.js";
import { may } from "../session.js";
import { iconButton } from "./controls.js";
import { imageDetails } from "./details.js";
import { keyListener } from "./keys.js";

const SWIPE_PX = 60;

const picture = h("div.viewer-picture", swipeListeners());
const details = h("div.viewer-details");
const previous = iconButton("left", "Previous image", () => step(-1), {
  kind: "on-picture.previous.repeatable",
});
const next = iconButton("right", "Next image", () => step(1), {
  kind: "on-picture.next.repeatable",
});
const dialog = h(
  "dialog.viewer",
  {
    "aria-label": "Large view",
    oncancel: (event) => (event.preventDefault(), close()),
    onkeydown: keyListener(
      { ArrowLeft: () => step(-1), ArrowRight: () => step(1) },
      { repeat: true },
    ),
  },
  h(
    "div.viewer-stage",
    iconButton("close", "Close", close, { kind: "on-picture.close" }),
    picture,
    previous,
    next,
  ),
  details,
);
document.body.append(dialog);

let gallery = null;
let shownId = null;
let postponed = null;
let loading = null;

export function openViewer(image) {
  go(amended({ view: image.id }), { keepScroll: true, state: { viewer: true } });
}

/** Makes `images` of `source` the ones that Previous and Next step through. */
export function browseInViewer(source, signal) {
  gallery = source;
  signal.addEventListener("abort", () => gallery === source && (gallery = null));
}

/** Holds `work` back while the view is open, so that the images under it keep their order. */
export function afterViewer(work) {
  if (dialog.open) postponed = work;
  else work();
}

export function syncViewer() {
  const id = (may("visitor") && Number(route().params.get("view"))) || null;
  if (id === shownId) return;
  const left = { id: shownId };
  shownId = id;
  loading?.abort();
  if (id) return show(gallery?.images[place()] ?? { id });
  dialog.close();
  gallery?.focus?.(left);
  postponed?.();
  postponed = null;
}

const place = () => gallery?.images.findIndex(({ id }) => id === shownId) ?? -1;

/** The thumbnail, which is at hand, with the sharp picture over it once that arrives. */
export function largePicture(image) {
  const onerror = (event) => event.target.remove();
  // The thumbnail of a very long picture shows only a part of it.
  const onload = (event) => event.target.previousSibling?.style.setProperty("opacity", 0);
  const whole =
    may("read") || Math.max(image.width / image.height, image.height / image.width) <= 5;
  const style = {
    "--longest": `${Math.max(2 * Math.max(image.width, image.height) || 4000, 640)}px`,
  };
  return [
    h("img", {
      src: thumbnailUrl(image),
      alt: image.name ?? "The image",
      draggable: "false",
      style,
    }),
    may("read") &&
      h("img", { src: previewUrl(image), alt: "", draggable: "false", style, onerror, onload }),
    image.match && whole && outline(image.match.image, image, style),
  ];
}

async function show(image) {
  const { signal } = (loading = new AbortController());
  fill(picture, largePicture(image));
  previous.hidden = place() <= 0;
  next.hidden = place() < 0 || place() === gallery.images.length - 1;
  const draw = (known) => fill(details, imageDetails(known, close));
  if (may("read")) details.inert = true;
  else draw(image);
  if (!dialog.open) dialog.showModal();
  else if (!dialog.querySelector(".viewer-stage :focus:not([hidden])"))
    dialog.querySelector(".close").focus();
  if (!may("read")) return;
  try {
    draw({ ...image, ...(await get(`images/${image.id}`, {}, signal)) });
  } catch (error) {
    if (signal.aborted) return;
    fill(details, h("p.problem", { role: "alert" }, error.message));
  }
  details.inert = false;
}

function step(direction) {
  const image = place() >= 0 && gallery.images[place() + direction];
  if (!image) return;
  if (place() > gallery.images.length - 10) gallery.more?.();
  go(amended({ view: image.id }), { replace: true, state: history.state });
}

function close() {
  if (history.state?.viewer) history.back();
  else go(amended(), { replace: true, keepScroll: true });
}

function swipeListeners() {
  let start;
  return {
    onpointerdown: (event) => (start = event.clientX),
    onpointerup: ({ clientX }) =>
      Math.abs(clientX - start) > SWIPE_PX && step(Math.sign(start - clientX)),
  };
}
