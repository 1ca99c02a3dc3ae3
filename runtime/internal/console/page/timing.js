// Latency and lateness: the servos' own figures, and what this page measures.

import { byId, count, duration, el, keyed, setChildren, setText } from "./dom.js";

const WINDOW_MS = 10_000;
// The bars share a logarithmic scale, from 1 µs to 1 s.
const position = (ns) => `${(100 * Math.min(Math.max(Math.log10(ns / 1e3), 0), 6)) / 6}%`;

export class Timing {
  #windows = new Map();

  measure(label, ns) {
    if (!this.#windows.has(label)) this.#windows.set(label, []);
    const window = this.#windows.get(label);
    window.push({ ns: Math.max(ns, 0), atMs: performance.now() });
    while (window[0].atMs < performance.now() - WINDOW_MS) window.shift();
  }

  show(status) {
    const arms = status.arms ?? [];
    const rows = arms.flatMap(({ id, lateness, setpoint_to_driver }) => {
      const of = arms.length > 1 ? ` (${id})` : "";
      return [row(`Servo lateness${of}`, lateness), row(`Setpoint to driver${of}`, setpoint_to_driver)];
    });
    const own = [...this.#windows].sort().map(([label, window]) => row(label, summarize(window)));
    setChildren(byId("timings"), [...rows, ...own]);

    const total = (field) => count(arms.reduce((sum, arm) => sum + arm[field], 0));
    setText(byId("ticks"), arms.length > 0 ? `${total("missed_ticks")} of ${total("ticks")} ticks missed` : `tick ${count(status.world.tick ?? 0)}`);
    const unprivileged = arms.some(({ priority }) => priority === 0) ? ' The servo has no real-time priority: see "awp-edge doctor".' : "";
    setText(byId("timing-note"), `Servo since start; this page over ${WINDOW_MS / 1000} s. Bars: 1 µs to 1 s.${unprivileged}`);
  }
}

function summarize(window) {
  const sorted = window.filter(({ atMs }) => atMs > performance.now() - WINDOW_MS).map(({ ns }) => ns).sort((a, b) => a - b);
  const rank = (fraction) => sorted[Math.ceil(fraction * sorted.length) - 1];
  return { samples: sorted.length, p50_ns: rank(0.5), p99_ns: rank(0.99), max_ns: rank(1) };
}

function row(label, { samples, p50_ns, p99_ns, max_ns }) {
  const figures = samples > 0 ? [p50_ns, p99_ns, max_ns] : [];
  const bars = figures.map((ns) => {
    const bar = el("i");
    bar.style.width = position(ns);
    return bar;
  });
  const cells = [0, 1, 2].map((i) => el("td", samples > 0 ? duration(figures[i]) : "–"));
  return keyed(label, el("tr", el("th", label, el("div.bars", bars)), cells));
}
