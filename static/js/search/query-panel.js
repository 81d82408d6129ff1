// The side of the results: the query picture with its crop, the predicted class and the marks.

import { previewUrl, send, thumbnailUrl } from "../api.js";
import { hueOf } from "../collection.js";
import { fill, h, refill } from "../dom.js";
import { likelihood } from "../format.js";
import { amended, go } from "../router.js";
import { may } from "../session.js";
import { button, dot, iconButton, meter } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { openViewer } from "../ui/viewer.js";
import { cropper } from "./crop.js";
import { markList, marksIn } from "./marks.js";
import { pictureButtons } from "./start.js";

const MIDDLE = [0.25, 0.25, 0.75, 0.75];

const setCrop = (box) => go(amended({ crop: box?.map((side) => +side.toFixed(3)).join(",") }));

export class QueryPanel {
  #stage = h("div.query-stage");
  #tools = h("div.row");
  #prediction = h("div.prediction", { "aria-live": "polite" });
  #marks = h("div.stack.query-marks");
  element = h(
    "aside.side.query",
    { "aria-label": "Query" },
    this.#stage,
    h("div.stack.query-about", this.#prediction, this.#tools),
    this.#marks,
  );
  #subject;
  #cropper;
  picture;

  /** `subject` is a File or a stored image's id, or null in a search by words. */
  show(subject, params) {
    if (subject !== this.#subject) this.#showPicture(subject);
    refill(this.#marks, markList(marksIn(params)));
    this.#stage.hidden = this.#prediction.hidden = !subject;
    if (!subject) return refill(this.#tools, pictureButtons("Add a picture"));
    const box = params.get("crop")?.split(",").map(Number);
    this.#cropper.show(box);
    const startCrop = () => {
      setCrop(MIDDLE);
      this.#cropper.show(MIDDLE);
      this.#cropper.focus();
    };
    refill(
      this.#tools,
      box
        ? button("Uncrop", () => setCrop(null), { icon: "close" })
        : button("Crop", startCrop, {
            icon: "crop",
            kind: "crop",
            title: "Or drag on the picture",
          }),
      pictureButtons("New"),
      !(subject instanceof Blob) &&
        iconButton("expand", "Open the query's large view", () => openViewer({ id: subject }), {
          kind: "square.wide-only",
        }),
    );
  }

  showPrediction({ model, prediction }, withWords) {
    if (withWords && !prediction) return fill(this.#prediction);
    if (!prediction)
      return fill(this.#prediction, model && h("p.hint", "This looks like none of your classes."));
    const { label, probability } = prediction;
    fill(
      this.#prediction,
      h("h2.overline", "Looks like"),
      h("p.verdict", dot(label), h("strong", label), h("span.amount", likelihood(probability))),
      meter(probability, { "--hue": hueOf(label) }),
    );
  }

  async #showPicture(subject) {
    this.#subject = subject;
    if (!subject) return;
    URL.revokeObjectURL(this.picture?.src);
    const picture = (this.picture = h("img", { alt: "The query picture", draggable: "false" }));
    const { element } = (this.#cropper = cropper(picture, setCrop));
    fill(this.#stage, element);
    fill(this.#prediction);
    try {
      picture.src = await addressOf(subject);
      await picture.decode();
    } catch {
      element.replaceWith(
        h("div.no-preview", icon("image"), h("span", subject.name), "No preview"),
      );
    }
  }
}

/** Browsers agree with the server on which way up a JPEG is. Any other file, the server draws. */
async function addressOf(subject) {
  if (!(subject instanceof Blob)) return (may("read") ? previewUrl : thumbnailUrl)({ id: subject });
  const start = new Uint8Array(await subject.slice(0, 2).arrayBuffer());
  if (start[0] === 0xff && start[1] === 0xd8) return URL.createObjectURL(subject);
  const body = new FormData();
  body.append("file", subject);
  return URL.createObjectURL(await (await send("POST", "search/preview", { body })).blob());
}
