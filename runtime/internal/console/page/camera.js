// One camera's live picture.

import { el, setText } from "./dom.js";

export const CAMERA_RATE_HZ = 15;
const MIN_STALE_MS = 1000;

export class CameraView {
  #canvas = el("canvas");
  #warning = el("p.cover", "Waiting for a picture");
  #staleMs;
  #newest;
  #decoding = false;
  #capturedMs; // of the picture on show

  constructor({ id, schema: { width, height }, rate_hz, stale_after_ms = 0 }) {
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

  draw() {
    if (this.#capturedMs === undefined) return;
    const ageMs = performance.now() - this.#capturedMs;
    this.#warning.hidden = ageMs < this.#staleMs;
    if (!this.#warning.hidden) setText(this.#warning, `This picture is ${Math.round(ageMs / 1000)} s old`);
  }
}
