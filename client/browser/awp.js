// A client of the Agent World Protocol for web pages. See docs/browser-client.md.

import { Control, ended, openSocket, pageNs, within } from "./control.js";
import { decodeFrame, decodeInlineFrame, encodeFrame, encodeInlineFrame } from "./frame.js";
import { dialers } from "./streams.js";

export { AwpError } from "./control.js";
export { decodeJoints } from "./frame.js";

const TIMEOUT_MS = 5000;
const BEAT_MS = 250;
const CLOCK_SAMPLES = 40;
const HELD_FRAMES = 256;
const REDIAL_MS = 500;
// A connection that lasted this long was worth having, so its binding is tried again.
const PROVEN_MS = 5000;

/** Opens a session. Frames come inline at once, and move to the first binding that works. */
export function connect({ url, token, timeoutMs = TIMEOUT_MS, ...options }) {
  const life = new AbortController();
  return within(timeoutMs, life, async () => {
    const control = new Control(await openSocket(url, token, life.signal), life);
    return Session.open(control, life, { timeoutMs, ...options });
  });
}

/** Engages the e-stop over a connection of its own, and resolves once the world has confirmed it. */
export async function estop({ url, token, reason, signal, timeoutMs = TIMEOUT_MS }) {
  const life = new AbortController();
  signal?.addEventListener("abort", () => life.abort(signal.reason));
  await within(timeoutMs, life, async () => new Control(await openSocket(url, token, life.signal), life).call("x-awpedge.estop", { reason }));
  life.abort();
}

class Session {
  /** The results of initialize and session.open. */
  manifest;
  ready;
  /** What carries the frames now, and a {binding, reason} for each that was preferred to it. */
  binding = "inline";
  fallbacks = [];
  /** The control channel's latest round trip. */
  roundTripNs;
  /** Resolves with an Error that says why the session ended. */
  closed;

  #control;
  #life;
  #options;
  #channels = new Map(); // by id
  #sendOnStream;
  #clock = [];
  #statusSeq = 0;
  #active = true;
  #holds = 1;
  #held = [];

  static async open(control, life, options) {
    const session = new Session();
    session.#control = control;
    session.#life = life;
    session.#options = options;
    session.closed = ended(life.signal);
    control.onNotification = (method, params) => session.#notified(method, params);
    await session.#negotiate(options);
    const beat = setInterval(() => session.#beat(), BEAT_MS);
    session.closed.then(() => clearInterval(beat));
    setTimeout(() => session.#release()); // once the page has its session
    session.#attach();
    return session;
  }

  async #negotiate({ name = "browser", embodiment, subscribe }) {
    this.manifest = await this.call("initialize", {
      protocol_versions: ["0.1"],
      agent: { name, version: "1", vendor: "awp-edge" },
      consumes_modalities: ["proprio/json", "text/event+json", "image/jpeg", "image/raw", "audio/pcm", "pointcloud/xyz32", "x-awpedge.array", "x-awpedge.joints_packed", "x-awpedge.joints_full"],
    });
    if (typeof subscribe === "function") subscribe = subscribe(this.manifest);
    this.ready = await this.call("session.open", { mode: this.manifest.time_models[0], embodiment, subscribe });
    this.#grant(this.ready.granted.channels);
    await this.#ping();
  }

  /** Calls any method of the protocol. A refusal is an AwpError. */
  call(method, params) {
    this.keepAlive();
    return this.#control.call(method, params);
  }

  /** Adds channels or changes their rates, given as a list of {channel, rate_hz}. */
  async subscribe(channels) {
    this.#holds++; // a stream's first frame can overtake the grant
    try {
      this.#grant((await this.call("obs.subscribe", { channels })).granted);
    } finally {
      this.#release();
    }
  }

  /** Sends one setpoint, the bytes of a typed array. It returns false, and drops it, if the connection is busy. */
  send(name, values) {
    if (!ArrayBuffer.isView(values)) throw new TypeError("a setpoint is a typed array");
    const payload = new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
    const channel = [...this.#channels.values()].find((granted) => granted.name === name);
    if (!channel?.command) throw new Error(`this session has no command channel ${name}`);
    this.#life.signal.throwIfAborted();
    this.keepAlive();
    const frame = { channel_id: channel.id, seq: ++channel.seq, ts_mono_ns: this.now(), payload };
    const sent = this.#sendOnStream?.(frame);
    if (sent !== undefined) return sent;
    if (this.#control.backlogged) return false;
    this.#control.send({ method: "cmd.frame", params: encodeInlineFrame(frame) });
    return true;
  }

  /** Says that the page is still deciding, as call and send do. Otherwise the world's watchdog stops the robot. */
  keepAlive() {
    this.#active = true;
  }

  /** The session clock in nanoseconds, as the quickest recent ping showed it. */
  now() {
    return pageNs() + this.#clock.reduce((best, sample) => (sample.roundTripNs < best.roundTripNs ? sample : best)).offsetNs;
  }

  /** How long ago the world last spoke on the control channel. */
  get silentMs() {
    return performance.now() - this.#control.heardMs;
  }

  async close() {
    await within(this.#options.timeoutMs, this.#life, () => this.call("session.close")).catch(() => {});
    this.#life.abort(new Error("the page closed the session"));
  }

  #grant(grants) {
    for (const { channel: name, channel_id: id } of grants) {
      if (this.#channels.has(id)) continue;
      // A channel that is subscribed to afresh has a new id.
      for (const old of this.#channels.values()) if (old.name === name) this.#channels.delete(old.id);
      const command = this.manifest.command_channels?.some((declared) => declared.id === name);
      this.#channels.set(id, { id, name, command, seq: 0 });
    }
  }

  #notified(method, params) {
    if (method === "obs.frame") return this.#deliver(decodeInlineFrame(params));
    this.#statusSeq = Math.max(this.#statusSeq, params?.status_seq ?? 0);
    this.#options.onNotification?.(method, params);
  }

  #release() {
    if (--this.#holds === 0) this.#held.splice(0).forEach((frame) => this.#deliver(frame));
  }

  #deliver(frame) {
    if (this.#holds > 0) {
      if (this.#held.push(frame) > HELD_FRAMES) this.#held.shift(); // which shows as a gap in seq
      return;
    }
    const channel = this.#channels.get(frame.channel_id);
    // Carriers overtake each other, and a frame may come twice.
    if (!channel || (channel.started && frame.seq <= channel.seq)) return;
    channel.started = true;
    channel.seq = frame.seq;
    try {
      this.#options.onFrame?.(channel.name, frame);
    } catch (error) {
      reportError(error); // the page's mistake is not the connection's
    }
  }

  #beat() {
    const limitMs = 3 * this.ready.heartbeat_interval_ms;
    if (this.silentMs > Math.max(limitMs, this.#options.timeoutMs)) this.#life.abort(new Error("the world has gone silent"));
    // A ping feeds the watchdog, so a session that can move the robot must earn it.
    else if (this.#active || !this.#options.embodiment) this.#ping().catch(() => {});
    this.#active = false;
  }

  async #ping() {
    const origin_ns = pageNs();
    const { receive_ns, transmit_ns } = await this.#control.call("ping", { origin_ns, last_status_seq: this.#statusSeq });
    const roundTripNs = (this.roundTripNs = Math.max(0, pageNs() - origin_ns - (transmit_ns - receive_ns)));
    this.#clock = [...this.#clock.slice(1 - CLOCK_SAMPLES), { roundTripNs, offsetNs: Math.round(receive_ns - origin_ns - roundTripNs / 2) }];
  }

  async #attach() {
    for (const binding of this.#options.bindings ?? Object.keys(dialers)) {
      if (binding === "inline" || this.#life.signal.aborted) break;
      try {
        for (;;) await this.#carry(binding);
      } catch (error) {
        this.fallbacks.push({ binding, reason: error.message });
      }
    }
    // The world does not move channels back to the control connection.
    if (this.binding !== "inline") this.#life.abort(new Error(`no stream is left: ${this.fallbacks.at(-1).reason}`));
    else if (!this.#life.signal.aborted) this.#options.onBinding?.("inline", this.fallbacks);
  }

  /** Runs one stream connection to its end, and throws unless another is worth trying. */
  async #carry(binding) {
    const endpoint = this.ready.stream_endpoints.find((offered) => offered.binding === binding);
    if (!dialers[binding]) throw new Error("this client has no such binding");
    if (!endpoint) throw new Error("the world does not offer it");
    const life = new AbortController();
    this.#life.signal.addEventListener("abort", () => life.abort(this.#life.signal.reason), { signal: life.signal });
    const deliver = (bytes) => {
      try {
        this.#deliver(decodeFrame(bytes));
      } catch (error) {
        life.abort(error);
      }
    };
    const send = await within(this.#options.timeoutMs, life, () => dialers[binding](endpoint, this.ready.session_token, life, deliver));
    const carries = (id) => endpoint.channels?.includes(id) ?? true;
    this.#sendOnStream = (frame) => (carries(frame.channel_id) ? !life.signal.aborted && send(encodeFrame(frame), frame.channel_id) : undefined);
    this.binding = binding;
    this.#options.onBinding?.(binding, this.fallbacks);

    const sinceMs = performance.now();
    const cause = await ended(life.signal);
    await new Promise((resolve) => setTimeout(resolve, REDIAL_MS));
    if (this.#life.signal.aborted || performance.now() - sinceMs < PROVEN_MS) throw cause;
  }
}
