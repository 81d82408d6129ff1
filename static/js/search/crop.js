// The query picture, on which a part can be chosen by pointer or by keys.
// A box is [left, top, right, bottom], as fractions of the picture.

import { h } from "../dom.js";

const SMALLEST = 0.04;
const STEP = 0.05;
const KEY_PAUSE_MS = 350;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CORNERS = [
  [0, 1],
  [2, 1],
  [0, 3],
  [2, 3],
]; // which of the box's numbers are a corner's x and y

const clamp = (value, low = 0, high = 1) => Math.min(Math.max(value, low), high);
const usable = (box) => box[2] - box[0] >= SMALLEST && box[3] - box[1] >= SMALLEST;
const spanning = ([x, y], [u, v]) => [
  Math.min(x, u),
  Math.min(y, v),
  Math.max(x, u),
  Math.max(y, v),
];
const resized = ([left, top, right, bottom], x, y) => [
  left,
  top,
  clamp(right + x),
  clamp(bottom + y),
];

function moved([left, top, right, bottom], x, y) {
  [x, y] = [clamp(x, -left, 1 - right), clamp(y, -top, 1 - bottom)];
  return [left + x, top + y, right + x, bottom + y];
}

export function cropper(picture, onCrop) {
  const handles = CORNERS.map(() => h("span.handle"));
  const name = "Crop. Arrow keys move it; with Shift they resize it.";
  const frame = h(
    "div.crop-frame",
    { tabindex: 0, role: "application", "aria-label": name, onkeydown },
    handles,
  );
  const element = h("div.cropper", { onpointerdown }, picture, frame);
  let box = null;
  let timer;

  function show(next) {
    box = next;
    frame.hidden = !box;
    if (box)
      frame.style.inset = [box[1], 1 - box[2], 1 - box[3], box[0]]
        .map((side) => `${side * 100}%`)
        .join(" ");
  }

  function pointAt({ clientX, clientY }) {
    const { left, top, width, height } = picture.getBoundingClientRect();
    return [clamp((clientX - left) / width), clamp((clientY - top) / height)];
  }

  function onpointerdown(event) {
    if (event.button) return;
    const [before, start, corner] = [box, pointAt(event), handles.indexOf(event.target)];
    const anchor = corner < 0 ? start : CORNERS[3 - corner].map((side) => box[side]);
    const boxAt = ([x, y]) =>
      event.target === frame ? moved(before, x - start[0], y - start[1]) : spanning(anchor, [x, y]);
    element.setPointerCapture(event.pointerId);
    element.onpointermove = (move) => show(boxAt(pointAt(move)));
    element.onpointerup = element.onpointercancel = (end) => {
      element.onpointermove = element.onpointerup = element.onpointercancel = null;
      if (end.type === "pointerup" && box !== before && usable(box)) onCrop(box);
      else show(before);
    };
  }

  function onkeydown(event) {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    const next = (event.shiftKey ? resized : moved)(
      box,
      ...ARROWS[event.key].map((sign) => sign * STEP),
    );
    if (usable(next)) show(next);
    clearTimeout(timer);
    timer = setTimeout(() => element.isConnected && onCrop(box), KEY_PAUSE_MS);
  }

  return { element, show, focus: () => frame.focus() };
}
