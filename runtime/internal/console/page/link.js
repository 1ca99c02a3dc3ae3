// The console's hold on the robot: its credential, its session and the status route.

import { connect, estop } from "../client/awp.js";
import { Control, openSocket, within } from "../client/control.js";

const POLL_MS = 500;
const RETRY_MS = 1000;
const TIMEOUT_MS = 5000;
// The session pings four times a second, so this much silence is no hiccup.
const SILENT_MS = 1500;
const INVALID_PARAMS = -32602;

const url = `${location.protocol.replace("http", "ws")}//${location.host}/`;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Moves the link's token out of the address bar, to where only this tab finds it again. */
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname + location.search);
  }
  return sessionStorage.getItem("token");
}

/** Asks the world itself, with a decision that names nothing. Outside a session, that leaves no audit record. */
async function isOperator(token) {
  const life = new AbortController();
  const refusal = await within(TIMEOUT_MS, life, async () => {
    const control = new Control(await openSocket(url, token, life.signal), life);
    await control.call("initialize", { protocol_versions: ["0.1"], agent: { name: "console", version: "1", vendor: "awp-edge" }, consumes_modalities: ["proprio/json"] });
    return control.call("safety.approval.respond").catch((error) => error);
  });
  life.abort();
  return refusal.code === INVALID_PARAMS;
}

export class Link {
  session;
  status;
  /** Whether the token is missing or wrong. */
  locked = false;
  /** Whether the token may approve and release. */
  operator = false;
  /** Why the last session or attempt failed. */
  problem = "";
  /** When the link was last live, or undefined if it never was. */
  liveMs;
  /** When the page asked for the status that it has. */
  statusAskedMs;

  #token = takeToken();
  #options;
  #statusMs;

  /** Options are those of connect, with onSession, onStatus and onLost. */
  constructor(options) {
    this.#options = options;
    addEventListener("hashchange", () => {
      this.#token = takeToken();
      this.session?.close();
    });
    document.addEventListener("visibilitychange", () => this.refresh().catch(() => {}));
    // Firefox has closed its sockets by pagehide, and a phone may skip beforeunload.
    for (const leaving of ["beforeunload", "pagehide"]) addEventListener(leaving, () => this.session?.close());
    this.#run();
  }

  get live() {
    if (!this.session) return false;
    if (document.hidden) return true; // its timers may run once a minute, so silence proves nothing
    const silentMs = Math.max(this.session.silentMs, performance.now() - this.#statusMs - POLL_MS);
    this.liveMs = performance.now() - silentMs;
    return silentMs < SILENT_MS;
  }

  async #run() {
    for (;; await sleep(RETRY_MS)) {
      try {
        await this.#attend();
      } catch (error) {
        this.problem = error.message;
      }
    }
  }

  async #attend() {
    await this.refresh(); // unlike a WebSocket, this tells a wrong token from a missing robot
    const token = this.#token;
    this.operator = await isOperator(token);
    const bindings = new URLSearchParams(location.search).get("binding")?.split(",");
    const session = await connect({ ...this.#options, url, token, name: "console", bindings });
    if (token !== this.#token) session.close(); // another link was opened meanwhile
    this.session = session;
    this.problem = "";
    this.#options.onSession(session);
    this.#poll(session);
    const cause = await session.closed;
    this.session = undefined;
    this.#options.onLost(cause);
    throw cause;
  }

  async #poll(session) {
    while (this.session === session) await Promise.all([this.refresh().catch(() => {}), sleep(POLL_MS)]);
  }

  get(route) {
    return fetch(route, { headers: { Authorization: `Bearer ${this.#token}` }, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
  }

  async refresh() {
    this.locked ||= !this.#token;
    if (!this.#token) throw new Error("this address has no credential");
    const askedMs = performance.now();
    const response = await this.get("/status").catch(() => undefined);
    this.locked = response?.status === 401;
    if (!response) throw new Error(`${location.host} does not answer`);
    if (!response.ok) throw new Error(this.locked ? "the runtime refused this link's credential" : await response.text());
    const status = await response.json();
    if (!status.control.answering) throw new Error("the runtime's control thread does not answer");
    if (askedMs < this.statusAskedMs) return;
    this.statusAskedMs = askedMs;
    this.#statusMs = performance.now();
    this.status = status;
    this.#options.onStatus(status);
  }

  async call(method, params) {
    if (!this.live) throw new Error("there is no contact with the robot");
    try {
      await this.session.call(method, params);
    } finally {
      this.refresh().catch(() => {});
    }
  }

  /** Asks on the session's connection and on a new one, since either may be the one that is stuck. */
  async estop() {
    const reason = "pressed in the console";
    const spare = new AbortController();
    const attempts = [this.session?.call("x-awpedge.estop", { reason }), estop({ url, token: this.#token, reason, signal: spare.signal })];
    await Promise.any(attempts.filter(Boolean));
    spare.abort(); // or it could come after a release
    this.refresh().catch(() => {});
  }
}
