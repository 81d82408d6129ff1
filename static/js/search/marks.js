// More-like-this and less-like-this. The address lists them in order: `marks=12,-7` likes 12, not 7.

import { send } from "../api.js";
import { h, phone } from "../dom.js";
import { counted } from "../format.js";
import { amended, go, route } from "../router.js";
import { button } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { thumbnail } from "../ui/tile.js";
import { toast } from "../ui/toast.js";

export const marksIn = (params) =>
  (params.get("marks") ?? "").split(",").map(Number).filter(Boolean);

const current = () => marksIn(route().params);
const without = (id) => current().filter((mark) => Math.abs(mark) !== id);
const setMarks = (marks) => go(amended({ marks: marks.join(",") }), { keepScroll: true });

export function addMark(image, sign) {
  setMarks([...without(image.id), sign * image.id]);
  // On a phone the list of marks, with its Undo, has scrolled away.
  const undo = () => setMarks(without(image.id));
  if (phone.matches)
    toast(sign > 0 ? "Showing more like that." : "Showing less like that.", { undo });
}

/** Takes deleted images' marks out of the address. */
export async function dropDeletedMarks(signal) {
  const deleted = [];
  const check = (mark) =>
    send("GET", `images/${Math.abs(mark)}/thumbnail`, { signal }).catch(
      (error) => error.status === 404 && deleted.push(mark),
    );
  await Promise.all(current().map(check));
  if (!deleted.length || signal.aborted) return;
  toast(`Dropped ${counted(deleted.length, "mark")} on what has been deleted.`);
  const marks = current().filter((mark) => !deleted.includes(mark));
  go(amended({ marks: marks.join(",") }), { replace: true, keepScroll: true });
}

export const undoMark = () => current().length && setMarks(current().slice(0, -1));

export function markList(marks) {
  if (!marks.length) {
    return h(
      "p.hint",
      "Mark a result with ",
      h("b", "+"),
      " for more like it, or ",
      h("b", "−"),
      " for less.",
    );
  }
  const ids = (sign) => marks.map((mark) => sign * mark).filter((id) => id > 0);
  return [
    group("More like", "more", ids(1)),
    group("Less like", "less", ids(-1)),
    h(
      "div.row",
      button("Undo", undoMark, { icon: "undo", key: "U" }),
      button("Clear marks", () => setMarks([]), { kind: "quiet" }),
    ),
  ];
}

function group(title, kind, ids) {
  const entry = (id) => {
    const name = `Remove the mark on image ${id}`;
    const onclick = () => setMarks(without(id));
    return h(
      "li",
      h(
        "button",
        { title: "Remove this mark", "aria-label": name, onclick },
        thumbnail({ id }),
        icon("close"),
      ),
    );
  };
  return (
    ids.length > 0 &&
    h(
      "div",
      h("h2.overline", title),
      h(`ul.marks.${kind}`, { "aria-label": title }, ids.map(entry)),
    )
  );
}
