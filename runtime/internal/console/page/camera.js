// One camera's live picture.

import { el, setChildren } from "./dom.js";

export const CAMERA_RATE_HZ = 15;
const MIN_STALE_MS = 1000;

export class CameraView {
  #canvas = el("canvas");
  #warning = el("div.cover");
  #id;
  #cause; // of a failure, as the status gives it
  #staleMs;
  #newest;
  #decoding = false;
  #capturedMs; // of the picture on show

  constructor({ id, schema: { width, height }, rate_hz, stale_after_ms = 0 }) {
    this.#id = id;
    this.#staleMs = rate_hz ? Math.max(MIN_STALE_MS, stale_after_ms) : Infinity;
    Object.assign(this.#canvas, { width, height, role: "img", ariaLabel: "The camera's picture" });
    this.element = el("section.card.camera",
      el("h2", id.replace(/_jpeg$/, ""), el("small", `${width} × ${height}`)),
      el("div.picture", this.#canvas, this.#warning));
  }

  take({ payload }, capturedMs) {
    this.#newest = { payload, capturedMs };
    if (!this.#decoding) this.#decode();
  }

  /** Decodes one picture at a time, and always the newest. */
  async #decode() {
    this.#decoding = true;
    while (this.#newest) {
      const { payload, capturedMs } = this.#newest;
      const jpeg = new Blob([payload], { type: "image/jpeg" });
      this.#newest = undefined;
      const picture = await createImageBitmap(jpeg).catch(() => undefined);
      if (!picture) continue; // the last good one goes stale
      this.#canvas.getContext("2d").drawImage(picture, 0, 0, this.#canvas.width, this.#canvas.height);
      picture.close();
      this.#capturedMs = capturedMs;
    }
    this.#decoding = false;
  }

  /** Lockstep has no status of cameras. */
  show({ cameras }) {
    this.#cause = cameras?.find(({ id }) => [id, `${id}_jpeg`].includes(this.#id))?.last_error;
  }

  draw() {
    const ageMs = performance.now() - this.#capturedMs;
    const state = this.#capturedMs === undefined ? "No picture yet" : ageMs >= this.#staleMs && `This picture is ${Math.round(ageMs / 1000)} s old`;
    this.#warning.hidden = !state;
    if (state) setChildren(this.#warning, [el("strong", state), el("p", this.#cause)]);
  }
}
