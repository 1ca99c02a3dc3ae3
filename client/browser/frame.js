// The frame codec, and the packed payloads.

const MAGIC = 0x46505741; // "AWPF"
const HEADER_BYTES = 28;
const KEYFRAME = 1;
const HAS_EXTENSIONS = 4;
const RESYNC = 8;
const PAYLOAD_FLAGS = 11;
const EXTENSIONS = { 1: "tick", 2: "ts_sim_ns", 3: "ts_send_ns" };

const viewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);

function need(holds, problem) {
  if (!holds) throw new Error(`AWP_MALFORMED: ${problem}`);
}

function integer(view, offset, signed) {
  const value = Number(signed ? view.getBigInt64(offset, true) : view.getBigUint64(offset, true));
  if (!Number.isSafeInteger(value)) throw new Error("AWP_INTEGER_RANGE: a frame holds an integer beyond 2^53-1");
  return value;
}

/** Reads one binary frame. Its payload is a view of the given bytes. */
export function decodeFrame(bytes) {
  const view = viewOf(bytes);
  need(bytes.length >= HEADER_BYTES && view.getUint32(0, true) === MAGIC && bytes[4] === 1, "not a frame of version 1");
  const frame = {
    channel_id: view.getUint16(6, true),
    flags: bytes[5] & PAYLOAD_FLAGS,
    seq: integer(view, 8),
    ts_mono_ns: integer(view, 16),
  };
  need(!(frame.flags & RESYNC) || frame.flags & KEYFRAME, "resync without keyframe");
  frame.payload = bytes.subarray(bytes[5] & HAS_EXTENSIONS ? readExtensions(view, frame) : HEADER_BYTES);
  need(frame.payload.length === view.getUint32(24, true), "the payload's length is wrong");
  return frame;
}

/** Returns the payload's offset. */
function readExtensions(view, frame) {
  let at = HEADER_BYTES + 2;
  need(at <= view.byteLength, "the extensions are missing");
  const end = at + view.getUint16(HEADER_BYTES, true);
  need(end <= view.byteLength, "the extensions run past the frame");
  for (const seen = new Set(); at < end; ) {
    need(at + 2 <= end, "an extension is cut short");
    const type = view.getUint8(at);
    const length = view.getUint8(at + 1);
    const name = EXTENSIONS[type];
    need(at + 2 + length <= end && !seen.has(type) && (!name || length === 8), `extension ${type} is repeated or of the wrong length`);
    seen.add(type);
    if (name) frame[name] = integer(view, at + 2, name === "ts_sim_ns");
    at += 2 + length;
  }
  return end;
}

export function encodeFrame({ channel_id, seq, ts_mono_ns, payload }) {
  const bytes = new Uint8Array(HEADER_BYTES + payload.length);
  const view = viewOf(bytes);
  view.setUint32(0, MAGIC, true);
  bytes.set([1, KEYFRAME], 4);
  view.setUint16(6, channel_id, true);
  view.setBigUint64(8, BigInt(seq), true);
  view.setBigUint64(16, BigInt(ts_mono_ns), true);
  view.setUint32(24, payload.length, true);
  bytes.set(payload, HEADER_BYTES);
  return bytes;
}

export function decodeInlineFrame({ payload_b64, ...frame }) {
  const text = atob(payload_b64);
  frame.payload = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) frame.payload[i] = text.charCodeAt(i);
  return frame;
}

export function encodeInlineFrame({ payload, ...frame }) {
  return { ...frame, flags: KEYFRAME, payload_b64: btoa(String.fromCharCode(...payload)) };
}

/** Reads the payload of a channel whose modality is x-awpedge.joints_packed or x-awpedge.joints_full. */
export function decodeJoints(payload) {
  const view = viewOf(payload);
  const joints = payload.length >= 72 ? view.getUint32(0, true) : 0;
  const full = payload.length === 80 + 41 * joints;
  need(full || payload.length === 72 + 32 * joints, "not a packed joint state");
  const status = view.getUint32(4, true);
  let at = 8;
  const floats = (count) => Array.from({ length: count }, () => view.getFloat64((at += 8), true));
  return {
    estopped: Boolean(status & 1),
    active: Boolean(status & 2),
    moving: Boolean(status & 4),
    clamped: Boolean(status & 8),
    faulted: Boolean(status & 16),
    damped: Boolean(status & 32),
    toolPosition: floats(3),
    toolOrientation: floats(4),
    position: floats(joints),
    velocity: floats(joints),
    applied: floats(joints),
    requested: floats(joints),
    ...(full && { lagS: floats(1)[0], effort: floats(joints), limits: Array.from(payload.subarray(payload.length - joints)) }),
  };
}
