// A box for typing any label, and a button for each class. A plain key only ever types.

import { status } from "../collection.js";
import { h, refill } from "../dom.js";
import { on } from "../events.js";
import { dot, keyHint, labelInput, typedLabel } from "../ui/controls.js";

const SHOWN = 60;

/** The last digit of a class's id is its key, unless an older class has that. So it never moves. */
const classWithKey = (digit) =>
  status.classes.filter(({ id }) => id % 10 === digit).sort((a, b) => a.id - b.id)[0]?.name;

/** `keys` act while the box is empty. What is typed stays until `clear()`. */
export function labelChoices(onChoice, keys, signal) {
  // New classes join at the end, so that no button moves from under the pointer.
  const byAge = () => status.classes.toSorted((a, b) => a.id - b.id);
  const list = h("ul.choices", { "aria-label": "Labels" });
  const [input] = labelInput({
    placeholder: "Type a label",
    "aria-label": "Type a label",
    list: null,
    oninput: draw,
  });
  const form = h(
    "form.row.joined",
    { onsubmit },
    input,
    h("button.button", { tabindex: -1 }, "Label"),
  );

  function draw() {
    const typed = input.value.trim().normalize().toLowerCase();
    const fitting = byAge().filter(({ name }) => name.toLowerCase().includes(typed));
    refill(list, fitting.slice(0, SHOWN).map(choice));
  }
  function choice({ id, name }) {
    const key = classWithKey(id % 10) === name && keyHint(`Alt ${id % 10}`);
    const attributes = { type: "button", onclick: () => choose(name) };
    return h("li", h("button.button", attributes, dot(name), h("span.name", name), key));
  }
  function choose(label) {
    if (label) onChoice(label);
  }
  function clear() {
    input.value = "";
    draw();
  }
  function onsubmit(event) {
    event.preventDefault();
    choose(typedLabel(input));
  }

  function onkeydown(event) {
    const { key, code, target, altKey, shiftKey } = event;
    if (event.isComposing || target.closest("dialog, select") || !form.checkVisibility()) return;
    if (target !== input && target.matches("input")) return;
    const control = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    const onButton = target.matches("a, button, summary") && [" ", "Enter"].includes(key);
    if (onButton) return;
    const digit = altKey && !control && code.match(/^(?:Digit|Numpad)(\d)$/)?.[1];
    const chord = `${control ? "Ctrl+" : ""}${altKey ? "Alt+" : ""}${shiftKey ? "Shift+" : ""}${key}`;
    const action = digit ? () => choose(classWithKey(Number(digit))) : keys[chord];
    if (action && !input.value.trim()) {
      event.preventDefault();
      if (!event.repeat) action();
    } else if (!control && (key.length === 1 || ["Dead", "Process", "Enter"].includes(key))) {
      input.focus({ preventScroll: true });
    }
  }

  addEventListener("keydown", onkeydown, { signal, capture: true });
  on("status", draw, signal);
  draw();
  // On a phone, the keyboard would cover the picture.
  const focus = () =>
    matchMedia("(pointer: coarse)").matches || input.focus({ preventScroll: true });
  return { elements: [form, list], focus, clear };
}
