// The first page: ways to give a picture, and some of the collection to click on.

import { get } from "../api.js";
import { status } from "../collection.js";
import { fill, h } from "../dom.js";
import { on } from "../events.js";
import { counted, fileName } from "../format.js";
import { link, route, searchLink } from "../router.js";
import { may } from "../session.js";
import { fileButton } from "../ui/controls.js";
import { Gallery } from "../ui/gallery.js";
import { icon } from "../ui/icons.js";
import { noImagesState } from "../ui/states.js";
import { thumbnail, tile, viewButton } from "../ui/tile.js";
import { searchByPicture } from "./pictures.js";
import { wordBox } from "./words.js";

// Systems do not know all of these as pictures.
const PICTURE_FILES =
  "image/*,.heic,.heif,.hif,.avif,.tif,.tiff,.jxl,.jp2,.j2k,.jpx,.psd," +
  ".dng,.cr2,.cr3,.crw,.nef,.nrw,.arw,.sr2,.raf,.orf,.rw2,.pef,.srw,.3fr,.iiq";

// From the names and the captions of the demo's pictures.
const DEMO_WORDS = ["rocket", "tabby cat", "galaxies"];

export function pictureButtons(text, kind) {
  const search = ([file]) => searchByPicture(file);
  return [
    fileButton(text, search, {
      icon: "image",
      kind,
      input: { accept: PICTURE_FILES },
    }),
    fileButton("Take a photo", search, {
      icon: "camera",
      kind: "touch-only",
      input: { accept: "image/*", capture: "environment" },
    }),
  ];
}

export function mountStart(root, signal) {
  const gallery = new Gallery(signal);
  const heading = h("div.toolbar");
  const page = h("div.page");
  let wasEmpty;

  async function show() {
    wasEmpty = may("read") && !status.images;
    if (wasEmpty) return fill(page, noImagesState("h1"));
    const examples = may("read") && (await demoQueries(signal));
    fill(page, hero(), examples, may("read") && [heading, gallery.element]);
    if (!may("read")) return;
    drawHeading();
    await gallery.show({
      page: async (offset, limit, stop) =>
        (await get("images", { offset, limit, order: "mixed" }, stop)).items,
      tile: (image) => tile(image, { right: viewButton(image, "on-picture.pointer-only") }),
      empty: noImagesState,
    });
  }
  const drawHeading = () =>
    fill(
      heading,
      h("h2", `Or start from one of your ${counted(status.images, "image")}`),
      nextStep(),
    );

  on("status", () => (wasEmpty && status.images ? show() : drawHeading()), signal);
  on("changed", () => (wasEmpty || !status.images) && show(), signal);
  fill(root, page);
  return show;
}

function hero() {
  const words = wordBox();
  words.show(route().params);
  return h(
    "section.hero",
    h("h1", "Find pictures that look alike"),
    h("p.pointer-only", "Drop a picture anywhere on this page, or paste one."),
    h("div.row", pictureButtons("Choose a picture", "primary"), words.element),
  );
}

/** The demo has edited copies of some of its pictures, to show matching with, and words to try. */
async function demoQueries(signal) {
  const { items } = await get("images", { where: "demo=match", order: "oldest", limit: 6 }, signal);
  if (!items.length) return null;
  async function wordChip(text) {
    const { total } = await get("images", { q: text, limit: 0 }, signal);
    return total > 0 && h("a.chip", { href: link("/search", { text }) }, text);
  }
  const words = (await Promise.all(DEMO_WORDS.map(wordChip))).filter(Boolean);
  const example = (image) =>
    h("li", h("a", { href: searchLink(image) }, thumbnail(image, ""), fileName(image.name)));
  const teach = "Then teach it: confirm a class's likeliest pictures";
  return [
    h("div.toolbar", h("h2", "Try matching: find what one of these was made from")),
    h("ul.examples", items.map(example)),
    h(
      "div.toolbar",
      words.length > 0 && [h("h2", "Try words from names and captions"), words],
      may("write") && h("a.nudge", { href: "#/teach/grid" }, icon("spark"), teach),
    ),
  ];
}

function nextStep() {
  if (status.model || !may("write")) return null;
  return h(
    "a.nudge",
    { href: "#/teach" },
    icon("spark"),
    "Label a few, and search learns your categories",
  );
}
