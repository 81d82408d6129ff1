// The images to label next. Only an answer or an undo changes the first, which is the one in view.

import { get } from "../api.js";
import { saveLabels, undoLabels } from "../labels.js";
import { toast } from "../ui/toast.js";

const BATCH = 16;
const LOW = 7;

export class Queue {
  images = [];
  decisions = []; // { image, change, saving, previous }; `previous` comes once it is stored
  undoing = false;
  exhausted = false;
  failure = null;
  #seek = null;
  #filling = null;
  #onChange;
  #signal;

  constructor(onChange, signal) {
    this.#onChange = onChange;
    this.#signal = signal;
  }

  get unsaved() {
    return this.decisions.filter(({ previous }) => !previous);
  }

  /** `change` holds fields of PATCH /images. Says whether there was an image to give it to. */
  decide(change) {
    const image = !this.undoing && this.images.shift();
    if (!image) return false;
    const decision = { image, change };
    this.decisions.push(decision);
    decision.saving = this.#save(decision);
    this.#onChange();
    if (this.images.length < LOW) this.refill();
    return true;
  }

  async undo() {
    const decision = this.decisions.at(-1);
    if (!decision || this.undoing) return;
    this.undoing = true;
    this.#onChange();
    try {
      await decision.saving;
      const refusal = await undoLabels(decision.previous);
      if (!refusal) return this.#takeBack(decision, 0);
      this.#drop(decision);
      toast(refusal);
    } catch (error) {
      if (error.status === 404) this.#drop(decision);
      throw error;
    } finally {
      this.undoing = false;
      this.#onChange();
    }
  }

  refill() {
    this.failure = null;
    return (this.#filling ??= this.#fetch()
      .catch((error) => (this.failure = error))
      .finally(() => {
        this.#filling = null;
        this.#onChange();
      }));
  }

  /** Asks afresh for the images behind the one in view. */
  async renew() {
    await this.#filling;
    this.images.splice(1);
    await this.refill();
  }

  /** Starts again, looking for more of the class `name`, or of any. */
  async seek(name) {
    await this.#filling;
    [this.#seek, this.images, this.exhausted] = [name, [], false];
    this.#onChange();
    await this.refill();
  }

  async #fetch() {
    // An image that is "not this class" still has no label, so the server may offer it again.
    const known = () => [...this.decisions.slice(-400).map(({ image }) => image), ...this.images];
    const query = { limit: BATCH, seek: this.#seek, skip: known().map(({ id }) => id) };
    const { items } = await get("labels/suggestions", query, this.#signal);
    const recent = new Set(known().map(({ id }) => id));
    this.images.push(...items.filter(({ id }) => !recent.has(id)));
    this.exhausted = items.length < BATCH;
  }

  #drop(decision) {
    this.decisions = this.decisions.filter((each) => each !== decision);
  }

  #takeBack(decision, place) {
    this.#drop(decision);
    this.images.splice(place, 0, decision.image);
  }

  async #save(decision) {
    const { image, change } = decision;
    try {
      decision.previous = await saveLabels([{ id: image.id, ...change }]);
    } catch (error) {
      if (error.status === 404) this.#drop(decision);
      else this.#takeBack(decision, 1);
      error.message = `Your answer for ${image.name} was not saved. ${error.message}`;
      throw error;
    } finally {
      this.#onChange();
    }
  }
}
