// A click often brings the next picture under the pointer. The second half of a double click must
// not act on it, so no button or link ever gets that half, unless it is `.repeatable`.

const TAP_MS = 350;
const TAP_PX = 24;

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
    const second = event.detail > 1 || isSecondTap(event);
    last = event;
    if (!second || !event.target.closest("a, button:not(.repeatable)")) return;
    event.preventDefault();
    event.stopPropagation();
  }
  addEventListener("click", onclick, { capture: true });
}
