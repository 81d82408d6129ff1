// The images to label next. A decision shows at once and is saved behind it, in order.

import { get } from "../api.js";
import { saveLabels } from "../collection.js";

const BATCH = 16;
const LOW = 7;
const LONGEST_SKIP = 400; // ids that fit in an address

export class Queue {
  images = [];
  decisions = []; // { image, label }, where a null label is a skip
  exhausted = false;
  failure = null;
  #saving = Promise.resolve();
  #filling = null;
  #onChange;
  #signal;

  constructor(onChange, signal) {
    this.#onChange = onChange;
    this.#signal = signal;
  }

  decide(label) {
    const image = this.images.shift();
    if (!image) return;
    const decision = { image, label };
    this.decisions.push(decision);
    this.#onChange();
    if (label) this.#save(image, label, () => this.#takeBack(decision));
    if (this.images.length < LOW && !this.exhausted) this.refill();
  }

  undo() {
    const decision = this.decisions.at(-1);
    if (!decision) return;
    this.#takeBack(decision);
    if (decision.label) this.#save(decision.image, null);
  }

  refill() {
    this.failure = null;
    return (this.#filling ??= this.#fetch()
      .then((images) => this.images.push(...images))
      .catch((error) => (this.failure = error))
      .finally(() => {
        this.#filling = null;
        this.#onChange();
      }));
  }

  /** Asks afresh, for the guesses of a new model, or with the skipped images back in. */
  async restart({ withSkipped = false } = {}) {
    await this.#filling;
    if (withSkipped) this.decisions = this.decisions.filter(({ label }) => label);
    this.images = [];
    this.exhausted = false;
    this.#onChange();
    await this.refill();
  }

  async #fetch() {
    await this.#saving;
    const known = () =>
      [...this.decisions.map(({ image }) => image), ...this.images].map(({ id }) => id);
    const { items } = await get(
      "labels/suggestions",
      { limit: BATCH, skip: known().slice(-LONGEST_SKIP) },
      this.#signal,
    );
    this.exhausted = items.length < BATCH;
    const recent = new Set(known().slice(-LONGEST_SKIP));
    return items.filter(({ id }) => !recent.has(id));
  }

  #takeBack(decision) {
    if (!this.decisions.includes(decision)) return;
    this.decisions = this.decisions.filter((each) => each !== decision);
    this.images.unshift(decision.image);
    this.#onChange();
  }

  async #save(image, label, onFailure) {
    const saved = this.#saving.then(() => saveLabels([{ id: image.id, label }]));
    this.#saving = saved.catch(() => onFailure?.());
    await saved;
  }
}
