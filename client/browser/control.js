// The control channel: JSON-RPC on a WebSocket.

/** A refusal by the world. */
export class AwpError extends Error {
  constructor({ code, message, data }) {
    super(data?.detail ? `${message}: ${data.detail}` : message);
    this.code = code;
    this.data = data;
  }
}

/** Resolves once the socket is open. Aborting the signal closes it. */
export function openSocket(url, token, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const socket = new WebSocket(url, ["awp", `awp.bearer.${token}`]);
    socket.binaryType = "arraybuffer";
    socket.onopen = () => resolve(socket);
    // A browser does not tell a page which of these it was.
    socket.onerror = () => reject(new Error(`${url} did not answer, or refused the token or this page's origin`));
    signal.addEventListener("abort", () => {
      reject(signal.reason);
      socket.close();
    });
  });
}

export function closeError({ code, reason }) {
  return new Error(reason ? `the world closed the connection: ${reason}` : `the connection closed with code ${code}`);
}

/** Awaits work, and aborts its controller if that fails, takes too long, or is aborted meanwhile. */
export async function within(timeoutMs, life, work) {
  const timer = setTimeout(() => life.abort(new Error(`no answer within ${timeoutMs} ms`)), timeoutMs);
  try {
    return await Promise.race([work(), ended(life.signal).then((cause) => Promise.reject(cause))]);
  } catch (error) {
    life.abort(error);
    throw life.signal.reason;
  } finally {
    clearTimeout(timer);
  }
}

/** Resolves with the reason for which a signal is aborted. */
export function ended(signal) {
  return new Promise((resolve) => {
    if (signal.aborted) resolve(signal.reason);
    signal.addEventListener("abort", () => resolve(signal.reason));
  });
}

export const pageNs = () => Math.round(performance.now() * 1e6);

export class Control {
  onNotification = () => {};
  heardMs = performance.now();
  #socket;
  #signal;
  #calls = new Map();
  #lastId = 0;

  /** The socket and life, an AbortController, end together. */
  constructor(socket, life) {
    this.#socket = socket;
    this.#signal = life.signal;
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    socket.onclose = (event) => life.abort(closeError(event));
    ended(life.signal).then((cause) => this.#calls.forEach(({ reject }) => reject(cause)));
  }

  get backlogged() {
    return this.#socket.bufferedAmount > 0;
  }

  call(method, params = {}) {
    return new Promise((resolve, reject) => {
      const id = ++this.#lastId;
      this.send({ id, method, params });
      this.#calls.set(id, { resolve, reject });
    });
  }

  send(message) {
    this.#signal.throwIfAborted();
    this.#socket.send(JSON.stringify({ jsonrpc: "2.0", ...message }));
  }

  #receive({ id, method, params, result, error }) {
    this.heardMs = performance.now();
    if (method === undefined) {
      const call = this.#calls.get(id);
      this.#calls.delete(id);
      if (error) call?.reject(new AwpError(error));
      else call?.resolve(result);
    } else if (id === undefined) {
      this.onNotification(method, params);
    } else if (method === "ping") {
      this.send({ id, result: { origin_ns: params.origin_ns, receive_ns: pageNs(), transmit_ns: pageNs() } });
    } else {
      this.send({ id, error: { code: -32601, message: "Method not found" } });
    }
  }
}
