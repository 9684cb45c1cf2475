// The page's address, which holds the reader's place. A jump adds to the history, so Back undoes it.

// Browsers limit how often the address may change.
const WRITE_AFTER_MS = 100;

export class Link {
  #describe;
  #timer = 0;
  #jumped = false;

  /** `describe()` gives the fields of the address. */
  constructor(describe) {
    this.#describe = describe;
  }

  get fields() {
    return new URLSearchParams(location.hash.slice(1));
  }

  /** Call it before the page jumps. */
  leave() {
    if (this.#timer) this.write();
    this.#jumped = true;
  }

  /** Call it when the browser has changed the address, which must then not be written over. */
  arrive() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#jumped = false;
  }

  update() {
    this.#timer ||= setTimeout(() => this.write(), WRITE_AFTER_MS);
  }

  /** Brings the address up to date, and returns it. */
  write() {
    const hash = `#${new URLSearchParams(this.#describe())}`;
    const method = this.#jumped ? "pushState" : "replaceState";
    this.arrive();
    if (hash !== location.hash) history[method](null, "", hash);
    return location.href;
  }
}
