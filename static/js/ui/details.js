// What is known of one image, beside its large view.

import { apiUrl, get, send } from "../api.js";
import { fill, h, refill } from "../dom.js";
import { fileName, fileSize, likelihood } from "../format.js";
import { saveLabels } from "../labels.js";
import { confirmAndDelete } from "../library/deleting.js";
import { link, searchLink } from "../router.js";
import { matchNote } from "../search/overlap.js";
import { may } from "../session.js";
import {
  button,
  field,
  labelChip,
  labelInput,
  linkButton,
  pathText,
  typedLabel,
} from "./controls.js";
import { icon } from "./icons.js";

export function imageDetails(image, onDeleted) {
  const remove = async () => (await confirmAndDelete([image])) && onDeleted();
  const metadata = Object.entries(image.metadata ?? {}).map(([name, value]) => [
    name,
    asText(value),
  ]);
  const embedded = embeddedFacts(image.embedded ?? {});
  const own = facts(ownFacts(image));
  const redraw = (now) => fill(own, ...facts(ownFacts({ ...image, ...now })).children);
  return [
    h("h2", fileName(image.name ?? "")),
    image.match && matchNote(image),
    linkButton("Find similar", searchLink(image), { icon: "search", kind: "primary" }),
    may("write") && labelForm(image, redraw),
    own,
    embedded.length > 0 && [h("h3", "In the file"), facts(embedded)],
    metadata.length > 0 && [h("h3", "Metadata"), facts(metadata)],
    h(
      "div.row",
      may("read") && downloadLink(`images/${image.id}/file`),
      may("write") && button("Delete", remove, { icon: "trash" }),
    ),
  ];
}

/** Asks first, or the browser would save the server's refusal as the file. */
function downloadLink(path) {
  async function onclick(event) {
    event.preventDefault();
    (await send("GET", path)).body.cancel();
    h("a", { href: apiUrl(path), download: "" }).click();
  }
  return linkButton("Download", apiUrl(path), { icon: "download", download: "", onclick });
}

function asText(value) {
  if (Array.isArray(value)) return value.map(asText).join(", ");
  return typeof value === "string" ? value : JSON.stringify(value);
}

function ownFacts(image) {
  const folder = image.name?.split("/").slice(0, -1).join("/");
  const guesses = image.guesses?.filter(({ label }) => !image.not_labels?.includes(label));
  const guess = ({ label, probability }) =>
    h("div", labelChip(label), ` ${likelihood(probability)}`);
  return [
    ["Label", !may("write") && image.label && h("div.row.tight", image.labels.map(labelChip))],
    ["Guess", guesses?.length && guesses.map(guess)],
    ["Score", image.score?.toFixed(3)],
    [
      "Folder",
      folder && (may("read") ? h("a", { href: link("/library", { folder }) }, folder) : folder),
    ],
    ["Path", image.path && pathText(image.path)],
    ["Size", image.width && `${image.width} × ${image.height}`],
    [
      "File",
      image.size &&
        `${image.media_type.replace("image/", "").toUpperCase()}, ${fileSize(image.size)}`,
    ],
    ["Key", image.key],
    ["Id", String(image.id)],
  ].filter(([, value]) => value);
}

function embeddedFacts({
  title,
  caption,
  keywords,
  taken,
  creator,
  place,
  camera,
  latitude,
  longitude,
}) {
  return [
    ["Title", title],
    ["Caption", caption],
    ["Keywords", keywords?.join(", ")],
    ["Taken", taken?.replace("T", " ")],
    ["Creator", creator],
    ["Place", place],
    [
      "Position",
      Number.isFinite(latitude + longitude) && `${latitude.toFixed(5)}, ${longitude.toFixed(5)}`,
    ],
    ["Camera", camera],
  ].filter(([, value]) => value);
}

const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

function labelForm(image, onChange) {
  const [input, list] = labelInput({ required: true });
  const [said, note] = [h("div.row.tight"), h("p.hint", { role: "status" })];
  const add = () => input.reportValidity() && change({ add_labels: [typedLabel(input)] });
  const adding = button("Add", add, { title: "Keep its other labels" });

  async function change(fields) {
    fill(note, "Saving…");
    await saveLabels([{ id: image.id, ...fields }]).finally(() => fill(note));
    const now = await get(`images/${image.id}`);
    draw(now);
    onChange(now);
    input.value = "";
    fill(note, "Saved.");
  }
  const removable = (text, fields) =>
    h(
      "button.chip.removable",
      { type: "button", "aria-label": `Remove ${text}`, onclick: () => change(fields) },
      h("span.name", text),
      icon("close"),
    );
  const deny = ({ label }) =>
    button(`Not ${label}`, () => change({ add_not_labels: [label], follow_renames: true }), {
      title: "The model's guess is wrong",
    });
  function draw({ labels, not_labels, no_class, guesses = [] }) {
    const open = ({ label }) => !no_class && !labels.length && !not_labels.includes(label);
    const without = (name) => not_labels.filter((other) => other !== name);
    refill(
      said,
      labels.map((name) => removable(name, { remove_labels: [name] })),
      not_labels.map((name) => removable(`not ${name}`, { not_labels: without(name) })),
      no_class && removable("none of the classes", { no_class: false }),
      guesses.filter(open).map(deny),
    );
    adding.hidden = !labels.length;
    input.placeholder = labels.length ? "Another label" : "No label";
  }
  function onsubmit(event) {
    event.preventDefault();
    return change({ label: typedLabel(input) });
  }
  draw(image);
  return h(
    "form.stack",
    { onsubmit },
    h(
      "div.row.joined",
      field("Label", input),
      list,
      h("button.button", { title: "Make this its only label" }, "Set"),
      adding,
    ),
    said,
    note,
  );
}
