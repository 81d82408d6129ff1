// A button and a key for each class, and a box for typing any label.

import { status } from "../collection.js";
import { h, refill } from "../dom.js";
import { on } from "../events.js";
import { dot, keyHint, labelInput, typedLabel } from "../ui/controls.js";
import { onKeys } from "../ui/keys.js";

const DIGITS = [..."1234567890"];
const LETTERS = [..."abcdefghijklmnopqrstuvwxyz"];
const SHOWN = 60;

export function labelChoices(onChoice, signal) {
  // A class keeps its key for the whole visit: new ones join at the end.
  const names = [];
  // Unless the digits are too few, a letter begins a label. That must not change amid typing.
  const lettered = status.classes.length > DIGITS.length;
  const keys = lettered ? [...DIGITS, ...LETTERS] : DIGITS;
  const list = h("ul.choices", { "aria-label": "Labels" });
  const [input, offers] = labelInput({ placeholder: "Type a label", "aria-label": "Type a label" });

  function learn(more) {
    const fresh = more.filter((name) => !names.includes(name));
    names.push(...fresh);
    if (fresh.length) draw();
  }
  const draw = () => refill(list, names.slice(0, SHOWN).map(choice));
  function choice(name, index) {
    const attributes = { type: "button", title: name, onclick: () => onChoice(name) };
    return h(
      "li",
      h(
        "button.button",
        attributes,
        dot(name),
        h("span.clip", name),
        keys[index] && keyHint(keys[index].toUpperCase()),
      ),
    );
  }
  function onsubmit(event) {
    event.preventDefault();
    const label = typedLabel(input);
    input.value = "";
    if (label) learn([label]);
    if (label) onChoice(label);
  }
  function press(key, event) {
    const name = names[keys.indexOf(key)];
    if (name) return onChoice(name);
    if (keys.includes(key)) return;
    input.value = event.key;
    input.focus();
  }

  const known = () => learn(status.classes.map(({ name }) => name));
  on("status", () => (known(), draw()), signal);
  on(
    "renamed",
    ({ old, name }) => names.splice(names.indexOf(old), 1, ...(names.includes(name) ? [] : [name])),
    signal,
  );
  const actions = Object.fromEntries(
    [...DIGITS, ...LETTERS].map((key) => [key, (event) => press(key, event)]),
  );
  onKeys({ ...actions, "/": () => input.focus() }, signal);
  input.addEventListener("keydown", (event) => event.key === "Escape" && input.blur());
  known();
  return [
    h("form.row.joined", { onsubmit }, input, offers, h("button.button", "Label", keyHint("/"))),
    list,
  ];
}
