// Keyboard shortcuts, and arrow keys among pictures.

/** The key's name, or null if the press is meant for a field, a button or the browser. */
function shortcut(event) {
  if (event.defaultPrevented || event.altKey) return null;
  if (event.target.matches?.("input:not([type=checkbox]), select, textarea")) return null;
  if (event.key === "Enter" && event.target.matches?.("a, button, summary")) return null;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  return event.ctrlKey || event.metaKey ? `Ctrl+${key}` : key;
}

/** A listener that runs `actions[key]`. A key that is held down acts once, unless it may `repeat`. */
export function keyListener(actions, { repeat = false } = {}) {
  return (event) => {
    const action = actions[shortcut(event)];
    if (!action) return;
    event.preventDefault();
    if (repeat || !event.repeat) action(event);
  };
}

/** Shortcuts for a whole view. They rest while a dialog is open. */
export function onKeys(actions, signal) {
  const listener = keyListener(actions);
  addEventListener("keydown", (event) => event.target.closest?.("dialog") || listener(event), {
    signal,
  });
}

/** Makes a list of many pictures one stop for Tab. Returns a function to call after changing it. */
export function arrowKeys(list) {
  let current = null;
  const setTabbable = (item, index) =>
    item?.querySelectorAll("a, button, input").forEach((each) => (each.tabIndex = index));
  function enter(item) {
    setTabbable(current, -1);
    setTabbable((current = item), 0);
  }
  const move = (across, down) => () =>
    neighbour(list, current, across, down)?.querySelector("a, input").focus();
  const moves = {
    ArrowLeft: move(-1, 0),
    ArrowRight: move(1, 0),
    ArrowUp: move(0, -1),
    ArrowDown: move(0, 1),
  };
  list.addEventListener("focusin", (event) => enter(event.target.closest("li")));
  list.addEventListener("keydown", keyListener(moves, { repeat: true }));
  return () => enter(list.contains(current) ? current : list.firstElementChild);
}

function neighbour(list, item, across, down) {
  const items = [...list.querySelectorAll("li:not(.divider)")];
  if (across) return items[items.indexOf(item) + across];
  const middle = (each) => each.offsetLeft + each.offsetWidth / 2;
  const ahead = (each) => (each.offsetTop - item.offsetTop) * down;
  const cost = (each) => 4 * ahead(each) + Math.abs(middle(each) - middle(item));
  const candidates = items.filter((each) => ahead(each) > 1);
  return candidates.reduce((best, each) => (cost(each) < cost(best) ? each : best), candidates[0]);
}
