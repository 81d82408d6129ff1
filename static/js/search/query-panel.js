// The side of the results: the query picture with its crop, the predicted class and the marks.

import { previewUrl, thumbnailUrl } from "../api.js";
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

  /** `subject` is a File or a stored image's id. */
  show(subject, params) {
    if (subject !== this.#subject) this.#showPicture(subject);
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
    refill(this.#marks, markList(marksIn(params)));
  }

  showPrediction({ model, prediction }) {
    if (!prediction)
      return fill(this.#prediction, model && h("p.hint", "This looks like none of your classes."));
    const { label, probability } = prediction;
    fill(
      this.#prediction,
      h("h2.overline", "Looks like"),
      h(
        "p.verdict",
        dot(label),
        h("strong.clip", { title: label }, label),
        h("span.amount", likelihood(probability)),
      ),
      meter(probability, { "--hue": hueOf(label) }),
    );
  }

  #showPicture(subject) {
    this.#subject = subject;
    const stored = may("read") ? previewUrl : thumbnailUrl;
    const src = subject instanceof Blob ? URL.createObjectURL(subject) : stored({ id: subject });
    const picture = h("img", { src, alt: "The query picture", draggable: "false" });
    const { element } = (this.#cropper = cropper(picture, setCrop));
    picture
      .decode()
      // The server reads formats that browsers do not, such as TIFF.
      .catch(() =>
        element.replaceWith(
          h("div.no-preview", icon("image"), h("span", subject.name), "No preview"),
        ),
      )
      .finally(() => URL.revokeObjectURL(src));
    fill(this.#stage, element);
    fill(this.#prediction);
  }
}
