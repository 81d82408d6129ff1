// A click often brings the next picture under the pointer. The second half of a double click must
// not act on it, so no button, link or tick box ever gets that half, unless it is `.repeatable`.

const TAP_MS = 350;
const TAP_PX = 24;
const GUARDED = "a, button:not(.repeatable), label:has([type=checkbox])";

export function ignoreSecondClicks() {
  let last = null;
  // Not every phone counts taps in `detail`.
  const isSecondTap = (event) =>
    matchMedia("(pointer: coarse)").matches &&
    last?.detail > 0 &&
    event.timeStamp - last.timeStamp < TAP_MS &&
    Math.hypot(event.x - last.x, event.y - last.y) < TAP_PX;

  function onclick(event) {
    if (!event.detail) return; // a key, or a script
    // A label passes its click on to its box, which makes two events of one click.
    if (event.target !== last?.target && event.target === last?.target.closest("label")?.control)
      return;
    const second = event.detail > 1 || isSecondTap(event);
    last = event;
    if (!second || !event.target.closest(GUARDED)) return;
    event.preventDefault();
    event.stopPropagation();
  }
  addEventListener("click", onclick, { capture: true });
}
