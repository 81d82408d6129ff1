// An endless grid of images.

import { fill, h } from "../dom.js";
import { on } from "../events.js";
import { openJobs } from "../jobs.js";
import { rememberedScroll } from "../router.js";
import { arrowKeys } from "./keys.js";
import { errorState, loadingState } from "./states.js";
import { afterViewer, browseInViewer } from "./viewer.js";

const FIRST_PAGE = 60;
const LARGEST_PAGE = 500;
const LOOK_AHEAD_PX = 900;

export class Gallery {
  images = [];
  #list = h("ul.gallery");
  #foot = h("div.gallery-foot", loadingState());
  element = h("div.gallery-frame", this.#list, this.#foot);
  #settleFocus = arrowKeys(this.#list);
  #nearEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.more(), {
    rootMargin: `${LOOK_AHEAD_PX}px`,
  });
  #source;
  #run; // the loading of one source: { stop, offset, ended, pending }

  constructor(signal) {
    browseInViewer(this, signal);
    const reload = () => afterViewer(() => signal.aborted || this.reload());
    on("changed", reload, signal);
    // A scan fills the first page as it goes; after that, images would shift under the pointer.
    on(
      "status",
      () => openJobs("scan").length && this.images.length < FIRST_PAGE && reload(),
      signal,
    );
    signal.addEventListener("abort", () => {
      this.#run?.stop.abort();
      this.#nearEnd.disconnect();
    });
  }

  /**
   * `source` has `page(offset, limit, signal)`, `tile(image, previous)` and `empty()`. It may have `deepest`,
   * the last offset, and `replaced()`, which is told when other images have taken the grid.
   */
  async show(source) {
    this.#source = source;
    const depth = rememberedScroll();
    const run = await this.#restart(depth ? this.images.length : 0);
    while (!run.ended && document.body.scrollHeight < depth + innerHeight) await this.#more(run);
  }

  reload() {
    return this.#source && this.#restart(this.images.length);
  }

  more() {
    return this.#more(this.#run);
  }

  #more(run) {
    if (run.ended) return;
    return (run.pending ??= this.#load(run, this.images.length, (images) => this.#append(images)));
  }

  focus(image) {
    this.#list.querySelector(`[data-id="${image.id}"] a`)?.focus();
  }

  /** The old tiles stay until the new ones are there, so that nothing jumps. */
  async #restart(count) {
    this.#run?.stop.abort();
    const run = (this.#run = { stop: new AbortController(), offset: 0, ended: false });
    this.#list.ariaBusy = "true";
    await (run.pending = this.#load(run, count, (images) => this.#replace(images)));
    if (run === this.#run) this.#list.ariaBusy = null;
    return run;
  }

  get complete() {
    return this.#run.ended;
  }

  async #load(run, count, place) {
    const { page, empty, deepest = Infinity } = this.#source;
    const goal = run.offset
      ? run.offset + Math.min(count, LARGEST_PAGE)
      : Math.max(count, FIRST_PAGE);
    const [first, images] = [run.offset === 0, []];
    try {
      while (!run.ended && run.offset < goal) {
        const limit = Math.min(goal - run.offset, LARGEST_PAGE);
        const found = await page(run.offset, limit, run.stop.signal);
        images.push(...found);
        run.offset += found.length;
        run.ended = found.length < limit || run.offset > deepest;
      }
      run.stop.signal.throwIfAborted();
    } catch (error) {
      run.ended = true;
      if (run.stop.signal.aborted) return;
      if (first) place([]);
      return fill(
        this.#foot,
        errorState(error, () => this.reload()),
      );
    }
    place(images);
    fill(this.#foot, run.ended ? !this.images.length && empty() : h("span.spinner"));
    run.pending = null;
    // Observing afresh reports at once if the end is still in sight.
    this.#nearEnd.unobserve(this.#foot);
    this.#nearEnd.observe(this.#foot);
  }

  #replace(images) {
    const tiles = () => [...this.#list.querySelectorAll(".tile")];
    const focused = tiles().findIndex((tile) => tile.contains(document.activeElement));
    this.images = [];
    fill(this.#list);
    this.#append(images);
    const heir = tiles()[Math.min(focused, images.length - 1)];
    heir?.querySelector("a").focus({ preventScroll: true });
    this.#source.replaced?.();
  }

  #append(images) {
    // Images added meanwhile push those already shown on to the next page.
    const shown = new Set(this.images.map(({ id }) => id));
    const fresh = images.filter(({ id }) => !shown.has(id) && shown.add(id));
    for (const image of fresh) {
      this.#list.append(...[this.#source.tile(image, this.images.at(-1))].flat());
      this.images.push(image);
    }
    this.#settleFocus();
  }
}
