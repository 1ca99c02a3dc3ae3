// Whatever a click leaves on the page is kept in one of these, since no status would ever take it back.

const FEW_SECONDS_MS = 5000;

/** A value that turns undefined some time after it was set. */
export class Lapsing {
  #lifeMs;
  #value;
  #untilMs = 0;

  constructor(lifeMs = FEW_SECONDS_MS) {
    this.#lifeMs = lifeMs;
  }

  set(value) {
    this.#value = value;
    this.#untilMs = performance.now() + this.#lifeMs;
  }

  get value() {
    return performance.now() < this.#untilMs ? this.#value : undefined;
  }
}
