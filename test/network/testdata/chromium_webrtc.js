// What the example in docs/bindings/webrtc.md leaves to its reader.
const seen = {picture_bytes: 0, resyncs: [], receipts: 0, moved: false};
const {promise: done, resolve} = Promise.withResolvers();
let servo, target, sent = 0;

function onCommandChannel(channel) {
  if (Number(channel.label) !== channels.servo_arm) return;
  servo = channel;
  servo.onmessage = () => seen.receipts++;
}

function sendSetpoint(timeNS) {
  const payload = new TextEncoder().encode(JSON.stringify({q_target_rad: target}));
  const piece = new Uint8Array(8 + 28 + payload.length), view = new DataView(piece.buffer);
  view.setUint32(0, 1 | 2, true);
  view.setUint32(4, ++sent, true);
  piece.set([...new TextEncoder().encode("AWPF"), 1, 1], 8);
  view.setUint16(8 + 6, channels.servo_arm, true);
  view.setBigUint64(8 + 8, BigInt(sent), true);
  view.setBigUint64(8 + 16, timeNS, true);
  view.setUint32(8 + 24, payload.length, true);
  piece.set(payload, 8 + 28);
  servo.send(piece);
}

async function onFrame(pieces) {
  const view = new DataView(await new Blob(pieces).arrayBuffer()), flags = view.getUint8(5), id = view.getUint16(6, true);
  const payload = view.buffer.slice(flags & 4 ? 30 + view.getUint16(28, true) : 28);
  if (flags & 8) seen.resyncs = [...new Set([...seen.resyncs, id])];
  if (id === channels.camera) seen.picture_bytes = payload.byteLength;
  if (id === channels.proprio) {
    const q = JSON.parse(new TextDecoder().decode(payload)).q_rad;
    target ??= [q[0] + 0.1, ...q.slice(1)];
    seen.moved = Math.abs(q[0] - target[0]) < 0.01;
    if (servo) sendSetpoint(view.getBigUint64(16, true));
  }
  if (seen.moved && seen.picture_bytes && seen.receipts && seen.resyncs.length === 3) resolve(seen);
}
