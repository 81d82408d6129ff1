// What is known of one image, beside its large view.

import { apiUrl } from "../api.js";
import { saveLabels } from "../collection.js";
import { fill, h } from "../dom.js";
import { fileName, fileSize, likelihood } from "../format.js";
import { confirmAndDelete } from "../library/deleting.js";
import { link, searchLink } from "../router.js";
import { may } from "../session.js";
import { button, field, labelChip, labelInput, linkButton, typedLabel } from "./controls.js";

export function imageDetails(image, onDeleted) {
  const remove = async () => (await confirmAndDelete([image])) && onDeleted();
  const metadata = Object.entries(image.metadata ?? {}).map(([name, value]) => [
    name,
    asText(value),
  ]);
  return [
    h("h2", fileName(image.name ?? "")),
    linkButton("Find similar", searchLink(image), { icon: "search", kind: "primary" }),
    may("write") && labelForm(image),
    facts(ownFacts(image)),
    metadata.length > 0 && [h("h3", "Metadata"), facts(metadata)],
    h(
      "div.row",
      may("read") &&
        linkButton("Download", apiUrl(`images/${image.id}/file`), {
          icon: "download",
          download: "",
        }),
      may("write") && button("Delete", remove, { icon: "trash" }),
    ),
  ];
}

function asText(value) {
  if (Array.isArray(value)) return value.map(asText).join(", ");
  return typeof value === "string" ? value : JSON.stringify(value);
}

function ownFacts(image) {
  const folder = image.name?.split("/").slice(0, -1).join("/");
  return [
    ["Label", !may("write") && image.label && labelChip(image.label)],
    [
      "Guess",
      image.guess && [labelChip(image.guess.label), ` ${likelihood(image.guess.probability)}`],
    ],
    ["Score", image.score?.toFixed(3)],
    [
      "Folder",
      folder && (may("read") ? h("a", { href: link("/library", { folder }) }, folder) : folder),
    ],
    ["Path", image.path?.split(/(?<=[/\\])/).map((part) => [part, h("wbr")])],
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

const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

function labelForm(image) {
  const [input, list] = labelInput({ value: image.label, placeholder: "No label" });
  const note = h("p.hint", { role: "status" });
  async function onsubmit(event) {
    event.preventDefault();
    const label = typedLabel(input);
    await saveLabels([{ id: image.id, label }]);
    input.value = label ?? "";
    fill(note, label ? "Saved." : "The label was removed.");
  }
  return h(
    "form",
    { onsubmit },
    h("div.row.joined", field("Label", input), list, h("button.button", "Save")),
    note,
  );
}
