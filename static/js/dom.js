// Builds elements. Strings only ever become text nodes, so nothing a person typed can be markup.

/** `h("a.button.quiet", { href, onclick, style: { "--hue": 10 } }, "text", child, [more])` */
export const h = (selector, ...rest) => build("http://www.w3.org/1999/xhtml", selector, rest);
export const svg = (selector, ...rest) => build("http://www.w3.org/2000/svg", selector, rest);

/** The width at which the style sheets change to one column. */
export const phone = matchMedia("(max-width: 800px)");

/** Replaces the children, leaving out what a condition turned into false, null or "". */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** As `fill`, but the focus passes to the new control that reads the same, or is in its place. */
export function refill(element, ...children) {
  const reading = (control) => control.ariaLabel ?? control.textContent;
  const focused = element.querySelector(":focus");
  const controls = () => (focused ? [...element.querySelectorAll(focused.localName)] : []);
  const place = controls().indexOf(focused);
  fill(element, children);
  const same = controls().find((each) => reading(each) === reading(focused));
  (same ?? controls()[place] ?? controls().at(-1))?.focus({ preventScroll: true });
  return element;
}

function build(namespace, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) set(element, name, value);
  return fill(element, children);
}

function set(element, name, value) {
  if (value === null || value === undefined) return;
  if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
  // The Content-Security-Policy forbids the style attribute, but not its object model.
  else if (name === "style")
    Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
  else if (typeof value === "boolean" && !name.startsWith("aria-"))
    element.toggleAttribute(name, value);
  else element.setAttribute(name, value);
}
