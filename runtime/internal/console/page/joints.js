// Plots of one embodiment's requested, applied and measured positions.

import { decodeJoints } from "../client/awp.js";
import { el, setText, svg, visible } from "./dom.js";

export const JOINTS_RATE_HZ = 50;
const WINDOW_NS = 10e9;
// Lockstep sends every tick, whatever rate was asked.
const MIN_STEP_NS = 0.5e9 / JOINTS_RATE_HZ;
const GAP_NS = 0.5e9;
const FRESH_MS = 1000;
// A swinging joint passes through rest, which should not make the headline flicker.
const LINGER_MS = 300;
// The least height of a plot, so that an encoder's noise does not look like motion.
const MIN_SPAN = 0.05;
const WIDTH = 1000;
const HEIGHT = 100;
const LINES = { applied: "applied", measured: "position", requested: "requested" };

export class ArmPlots {
  #samples = [];
  #rows;
  #frameMs = -Infinity;
  #movingMs = -Infinity;
  #changed = false;
  #streaming;
  #tool = el("span");

  constructor({ id, kind }, { schema, rate_hz }) {
    this.id = id;
    this.kind = kind;
    this.#streaming = Boolean(rate_hz);
    this.#rows = schema.joint_names.map((name) => new JointRow(name, schema.prismatic_joints?.includes(name) ? "m" : "rad", schema.measures_effort));
    const legend = ["requested", "applied", "measured", "limited"].map((line) => el(`span.key.${line}`, line));
    this.element = el("section.card.arm",
      el("h2", id, el("small.legend", legend)),
      this.#rows.map((row) => row.element),
      el("p.note.split", this.#tool, el("span", `last ${WINDOW_NS / 1e9} s`)));
    this.element.style.setProperty("--letters", Math.max(...schema.joint_names.map(({ length }) => length)));
    // To plot all of a body's joints would keep the page, and so its e-stop, busy.
    const watcher = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) this.#rows.find((row) => row.element === target).inView = isIntersecting;
      this.#changed = this.#samples.length > 0;
    }, { rootMargin: "100px" });
    this.#rows.forEach((row) => watcher.observe(row.element));
  }

  get fresh() {
    return performance.now() - this.#frameMs < FRESH_MS;
  }

  get moving() {
    return this.#frameMs - this.#movingMs < LINGER_MS;
  }

  get positions() {
    return this.#samples.at(-1)?.position;
  }

  take({ payload, ts_mono_ns: timeNs }, capturedMs) {
    const state = { ...decodeJoints(payload), timeNs };
    this.#frameMs = capturedMs;
    if (state.moving) this.#movingMs = this.#frameMs;
    const samples = this.#samples;
    if (samples.length > 1 && samples.at(-1).timeNs - samples.at(-2).timeNs < MIN_STEP_NS) samples.pop();
    samples.push(state);
    while (samples[0].timeNs < timeNs - WINDOW_NS) samples.shift();
    this.#changed = true;
  }

  /** Lockstep has no status of servos. */
  show({ arms }) {
    const limited = arms?.flatMap(({ groups }) => groups ?? []).find(({ embodiment }) => embodiment === this.id)?.limited;
    for (const row of this.#rows) row.showLimit(limited?.find(({ joint }) => joint === row.name)?.limit);
  }

  draw() {
    const stale = this.#streaming && !this.fresh && this.#samples.length > 0;
    this.element.classList.toggle("stale", stale);
    if (stale) setText(this.#tool, "The joint state is late, or has stopped");
    if (!this.#changed) return;
    this.#changed = false;
    const samples = this.#samples;
    const newest = samples.at(-1);
    const xs = samples.map(({ timeNs }) => (WIDTH * (1 - (newest.timeNs - timeNs) / WINDOW_NS)).toFixed(1));
    const starts = samples.map(({ timeNs }, i) => `${i === 0 || timeNs - samples[i - 1].timeNs > GAP_NS ? "M" : "L"}${xs[i]} `);
    this.#rows.forEach((row, joint) => row.draw(samples, joint, starts, xs));
    if (!stale) setText(this.#tool, this.#summary(newest));
  }

  #summary({ damped, toolPosition }) {
    if (damped) return "stopped by damping";
    return this.kind === "manipulator" ? `tool at ${toolPosition.map(signed).join(", ")} m` : "";
  }
}

const signed = (value) => (Math.abs(value) < 0.0005 ? 0 : value).toFixed(3).replace("-", "−");

class JointRow {
  inView = false;
  #paths = Object.fromEntries(["limited", ...Object.keys(LINES)].map((line) => [line, svg("path", { class: line })]));
  #value = el("b");
  #effort = el("small.effort");
  #effortUnit;
  #limit = el("span.limit");
  #high = el("span");
  #low = el("span");

  constructor(name, unit, measuresEffort) {
    this.name = name;
    this.#effortUnit = measuresEffort && (unit === "m" ? "N" : "N·m");
    const seconds = Array.from({ length: 9 }, (_, i) => `M${(WIDTH * (i + 1)) / 10} 0V${HEIGHT}`).join("");
    const plot = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true },
      svg("path", { class: "grid", d: seconds }), ...Object.values(this.#paths));
    this.element = el("div.joint",
      el("div.reading", Object.assign(el("span", name), { title: visible(name) }), el("div", this.#value, el("small", ` ${unit}`)), this.#effort),
      el("div.plot", plot, this.#limit),
      el("div.scale", this.#high, this.#low));
  }

  showLimit(limit) {
    setText(this.#limit, limit ? `limit: ${limit}` : "");
  }

  draw(samples, joint, starts, xs) {
    setText(this.#value, signed(samples.at(-1).position[joint]));
    if (this.#effortUnit) setText(this.#effort, `${signed(samples.at(-1).effort[joint])} ${this.#effortUnit}`);
    if (!this.inView) return;
    const values = samples.flatMap((sample) => Object.values(LINES).map((field) => sample[field][joint]));
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const middle = (low + high) / 2;
    const span = Math.max(1.2 * (high - low), MIN_SPAN);
    for (const [line, field] of Object.entries(LINES)) {
      const points = samples.map((sample, i) => starts[i] + (HEIGHT * (0.5 - (sample[field][joint] - middle) / span)).toFixed(1));
      this.#paths[line].setAttribute("d", points.join(""));
    }
    const limited = samples.map(({ limits }, i) => (limits[joint] && i > 0 ? `M${xs[i - 1]} ${HEIGHT}H${xs[i]}` : ""));
    this.#paths.limited.setAttribute("d", limited.join(""));
    setText(this.#high, signed(middle + span / 2));
    setText(this.#low, signed(middle - span / 2));
  }
}
