// How parts of the page that do not know each other keep in step.
//   status   the collection's counts were read again
//   changed  images, labels or the active model have changed
//   renamed  a class has another name
//   job      a job made progress or ended
//   upload   the upload queue made progress
//   signed-out  the server no longer accepts the cookie

const bus = new EventTarget();

export const emit = (name, detail) => bus.dispatchEvent(new CustomEvent(name, { detail }));

export function on(name, listener, signal) {
  bus.addEventListener(name, (event) => listener(event.detail), { signal });
}
