// A webtransport agent written from docs/bindings/webtransport.md. It follows that page's example, which defines
// transport and answer. Once it has a picture it stops reading the camera, and sends its setpoints as datagrams.
const report = { picture_bytes: 0, resyncs: [], states_while_stalled: 0, moved: false };
const lastSeq = new Map();
const datagrams = transport.datagrams.writable.getWriter();
const done = Promise.withResolvers();
let target;
let sent = 0n;

function take(frame) {
  const view = new DataView(frame.buffer, frame.byteOffset, frame.length);
  const [flags, channel, seq] = [frame[5], view.getUint16(6, true), view.getBigUint64(8, true)];
  const payload = frame.subarray(frame.length - view.getUint32(24, true));
  if (seq <= (lastSeq.get(channel) ?? -1n)) return;
  lastSeq.set(channel, seq);
  if (flags & 8) report.resyncs = [...new Set([...report.resyncs, channel])].sort((a, b) => a - b);
  if (channel === channels.camera) report.picture_bytes = payload.length;
  if (channel !== channels.proprio) return;
  const position = JSON.parse(new TextDecoder().decode(payload)).q_rad;
  if (report.picture_bytes) {
    target ??= position.with(0, position[0] + 0.1);
    report.states_while_stalled = Math.min(stall, report.states_while_stalled + 1);
    report.moved = Math.abs(position[0] - target[0]) < 0.01;
  }
  sendSetpoint(target ?? position, view.getBigUint64(16, true));
  if (report.moved && report.states_while_stalled === stall && report.resyncs.length === 3) done.resolve();
}

function sendSetpoint(position, timeNS) {
  const payload = new TextEncoder().encode(JSON.stringify({ q_target_rad: position }));
  const frame = new Uint8Array([65, 87, 80, 70, 1, 1, ...new Uint8Array(22), ...payload]);
  const view = new DataView(frame.buffer);
  view.setUint16(6, channels.servo_arm, true);
  view.setBigUint64(8, ++sent, true);
  view.setBigUint64(16, timeNS, true);
  view.setUint32(24, payload.length, true);
  datagrams.write(frame);
}

async function read(readable, receipts) {
  const reader = readable.getReader();
  for (let held = new Uint8Array(), part; !(part = await reader.read()).done; ) {
    held = new Uint8Array([...held, ...part.value]);
    for (let end; held.length >= 4 && held.length >= (end = 4 + new DataView(held.buffer).getUint32(0, true)); ) {
      const frame = held.slice(4, end);
      held = held.slice(end);
      take(frame);
      receipts?.write(new Uint8Array(1));
      if (frame[6] === channels.camera) return;
    }
  }
}

const each = async (source, use) => { for await (const item of source) use(item); };
each(transport.datagrams.readable, take);
each(transport.incomingUnidirectionalStreams, (stream) => read(stream).catch(() => {}));
each(transport.incomingBidirectionalStreams, (stream) => read(stream.readable, stream.writable.getWriter()).catch(() => {}));
if (answer !== "ok") throw new Error(answer);
await done.promise;
const again = setInterval(() => datagrams.write(new TextEncoder().encode("no frame")), 50);
await transport.closed.catch(() => {}); // the world hangs up, and the page must outlive that
clearInterval(again);
return report;
