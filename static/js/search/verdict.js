// What is said above the results: whether there is a match, and what could not be searched.

import { status } from "../collection.js";
import { h } from "../dom.js";
import { counted } from "../format.js";

/** `answer` is the first page of a search, for which `asked` results were asked. */
export function verdictOn(answer, asked, filtered) {
  const { matching, results, awaiting_keypoints, awaiting_words, warning } = answer;
  const count = results.filter(({ match }) => match).length;
  const where = filtered ? "among the filtered images" : "in the collection";
  const [title, text] = count
    ? [
        `${count === asked ? "At least " : ""}${counted(count, "match", "matches")}`,
        "The same picture, or the same object.",
      ]
    : ["No match", `No copy of this picture was found ${where}. These only look alike.`];
  const waiting = (images, ending) => images > 0 && h("p.hint", counted(images, "image"), ending);
  return [
    matching && results.length > 0 && h("p", h("strong", title), " ", h("span.hint", text)),
    matching && waiting(awaiting_keypoints, " cannot be matched yet."),
    waiting(awaiting_words, " cannot be found by what they show yet."),
    // The status's own warning stands above every view.
    warning !== status.warning && warning && h("p.hint", warning),
  ];
}
