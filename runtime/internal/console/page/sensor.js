// One sensor's state, and its numbers if they are few.

import { count, el, setText } from "./dom.js";

export const SENSOR_RATE_HZ = 5;
const MAX_VALUES = 16;
const ARRAYS = {
  bool: Uint8Array, int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array,
  uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array, float32: Float32Array, float64: Float64Array,
};

export const isSensor = ({ schema }) => Boolean(schema?.dtype);
export const isSmall = ({ schema }) => schema.dtype in ARRAYS && schema.shape.reduce((a, b) => a * b) <= MAX_VALUES;

export class SensorView {
  #values = el("p.values");
  #state = el("p.note");
  #channel;

  constructor(channel) {
    this.#channel = channel;
    const { id, schema: { dtype, shape } } = channel;
    this.element = el("section.card.sensor", el("h2", id, el("small", `${dtype} ${shape.join(" × ")}`)), this.#values, this.#state);
  }

  take({ payload }) {
    const values = new ARRAYS[this.#channel.schema.dtype](Uint8Array.from(payload).buffer);
    const whole = !this.#channel.schema.dtype.startsWith("float");
    setText(this.#values, Array.from(values, (value) => (whole ? value : value.toFixed(3))).join(" "));
  }

  draw() {}

  /** Lockstep has no status of sensors. */
  show({ sensors = [] }) {
    const sensor = sensors.find(({ id }) => id === this.#channel.id);
    if (!sensor) return;
    const state = sensor.stale ? "Stale" : sensor.idle ? "Idle" : "Live";
    setText(this.#state, [state, `${count(sensor.samples)} samples`, sensor.last_error].filter(Boolean).join(" · "));
    this.element.classList.toggle("stale", sensor.stale);
  }
}
