// The stream bindings. Each takes (endpoint, token, life, deliver) and resolves, once frames can
// flow, with a function that sends one small frame, or returns false if that would have to wait.
// Life is an AbortController: aborting it closes the connection, and a lost connection aborts it.

import { closeError, ended, openSocket } from "./control.js";

async function openStreamSocket(url, token, life) {
  const socket = await openSocket(url, token, life.signal);
  socket.onclose = (event) => life.abort(closeError(event));
  return socket;
}

function sendUnlessBusy(carrier, bytes) {
  const free = carrier.bufferedAmount === 0;
  if (free) carrier.send(bytes);
  return free;
}

async function ws(endpoint, token, life, deliver) {
  const socket = await openStreamSocket(endpoint.url, token, life);
  socket.onmessage = ({ data }) => deliver(new Uint8Array(data));
  return (bytes) => sendUnlessBusy(socket, bytes);
}

async function webtransport(endpoint, token, life, deliver) {
  if (!globalThis.WebTransport) throw new Error(isSecureContext ? "this browser has no WebTransport" : "the page is not a secure context");
  const serverCertificateHashes = endpoint["x-awpedge.certificate_hashes"]?.map((hex) => ({
    algorithm: "sha-256",
    value: Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16)),
  }));
  const transport = new WebTransport(endpoint.url, { serverCertificateHashes });
  const fail = (error) => life.abort(error);
  transport.closed.then(({ closeCode, reason }) => fail(closeError({ code: closeCode, reason })), fail);
  ended(life.signal).then(() => transport.close());
  await transport.ready;

  const hello = await transport.createBidirectionalStream();
  const greeter = hello.writable.getWriter();
  await greeter.write(new TextEncoder().encode(token));
  greeter.close().catch(() => {}); // the answer tells
  const answer = await new Response(hello.readable).text();
  if (answer !== "ok") throw new Error(`the world answered: ${answer}`);

  each(transport.datagrams.readable, deliver).catch(fail);
  each(transport.incomingUnidirectionalStreams, (stream) => readFrames(stream, deliver).catch(fail)).catch(fail);
  each(transport.incomingBidirectionalStreams, (stream) => readAndConfirm(stream, deliver)).catch(fail);
  const datagrams = (transport.datagrams.writable ?? transport.datagrams.createWritable()).getWriter();
  return (bytes) => {
    const free = datagrams.desiredSize > 0;
    if (free) datagrams.write(bytes).catch(fail);
    return free;
  };
}

async function each(readable, take) {
  for (const reader = readable.getReader(); ; ) {
    const { value, done } = await reader.read();
    if (done) return;
    take(value);
  }
}

/** Cuts a stream into the frames that follow their 32-bit lengths. */
function readFrames(readable, deliver) {
  const length = new Uint8Array(4);
  let part = length;
  let filled = 0;
  return each(readable, (chunk) => {
    while (chunk.length > 0) {
      const taken = chunk.subarray(0, part.length - filled);
      part.set(taken, filled);
      filled += taken.length;
      chunk = chunk.subarray(taken.length);
      if (filled < part.length) return;
      if (part !== length) deliver(part);
      part = part === length ? new Uint8Array(new DataView(length.buffer).getUint32(0, true)) : length;
      filled = 0;
    }
  });
}

async function readAndConfirm({ readable, writable }, deliver) {
  const receipts = writable.getWriter();
  const reset = () => {}; // no error: the channel goes on in a new stream
  await readFrames(readable, (frame) => {
    deliver(frame);
    receipts.write(new Uint8Array(1)).catch(reset);
  }).catch(reset);
  await receipts.close().catch(reset);
}

const PIECE_HEADER_BYTES = 8;
const LAST_PIECE = 1;
const WANTS_RECEIPT = 2;

async function webrtc(endpoint, token, life, deliver) {
  if (!globalThis.RTCPeerConnection) throw new Error("this browser has no WebRTC");
  const socket = await openStreamSocket(endpoint.signaling, token, life);
  const peer = new RTCPeerConnection();
  ended(life.signal).then(() => peer.close());
  const channels = new Map();
  peer.ondatachannel = ({ channel }) => {
    channels.set(Number(channel.label), { channel, pieces: 0 });
    readPieces(channel, deliver);
  };
  peer.onconnectionstatechange = () => {
    if (["disconnected", "failed"].includes(peer.connectionState)) life.abort(new Error("the world's UDP port cannot be reached"));
  };
  socket.onmessage = ({ data }) => peer.setRemoteDescription(JSON.parse(data)).catch((error) => life.abort(error));
  const opened = new Promise((resolve) => (peer.createDataChannel("awp", { negotiated: true, id: 0 }).onopen = resolve));
  await peer.setLocalDescription();
  socket.send(JSON.stringify(peer.localDescription));
  await opened;

  return (bytes, channelId) => {
    const sink = channels.get(channelId);
    if (sink?.channel.readyState !== "open") return false;
    const header = new DataView(new ArrayBuffer(PIECE_HEADER_BYTES));
    header.setUint32(0, LAST_PIECE, true);
    header.setUint32(4, sink.pieces + 1, true);
    const sent = sendUnlessBusy(sink.channel, join([new Uint8Array(header.buffer), bytes]));
    if (sent) sink.pieces++;
    return sent;
  };
}

function readPieces(channel, deliver) {
  const pieces = [];
  let highest = 0;
  channel.binaryType = "arraybuffer";
  channel.onmessage = ({ data }) => {
    const header = new DataView(data);
    const flags = header.getUint32(0, true);
    const number = header.getUint32(4, true);
    if (((number - highest) | 0) > 0) {
      highest = number;
      pieces.push(new Uint8Array(data, PIECE_HEADER_BYTES));
      if (flags & LAST_PIECE) deliver(join(pieces.splice(0)));
    }
    if (flags & WANTS_RECEIPT && channel.readyState === "open") channel.send(data.slice(0, PIECE_HEADER_BYTES));
  };
}

function join(parts) {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

export const dialers = { webtransport, webrtc, ws };
