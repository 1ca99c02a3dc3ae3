// Joins the link to the views.

import { answer } from "./answer.js";
import { drawApprovals, showApprovals } from "./approvals.js";
import { CAMERA_RATE_HZ, CameraView } from "./camera.js";
import { byId, setChildren, setText } from "./dom.js";
import { EStop } from "./estop.js";
import { note, noteChanges, noteEvent } from "./events.js";
import { ArmPlots, JOINTS_RATE_HZ } from "./joints.js";
import { Link } from "./link.js";
import { isSensor, isSmall, SENSOR_RATE_HZ, SensorView } from "./sensor.js";
import { showSessions } from "./sessions.js";
import { ShapesView } from "./shapes.js";
import { Timing } from "./timing.js";

const DRAW_MS = 1000 / CAMERA_RATE_HZ;
const PACKED = "x-awpedge.joints_full";
const SHOWN = {
  [PACKED]: { rateHz: JOINTS_RATE_HZ, latency: "Joints to this page" },
  "image/jpeg": { rateHz: CAMERA_RATE_HZ, latency: "Picture to this page" },
  "x-awpedge.array": { rateHz: SENSOR_RATE_HZ, latency: "Sensors to this page" },
};

const shownChannels = (manifest) => manifest.observation_channels.filter((channel) => SHOWN[channel.modality] && (!isSensor(channel) || isSmall(channel)));
const subscriptions = (manifest) =>
  shownChannels(manifest).map(({ id, modality, rate_hz }) => ({ channel: id, rate_hz: rate_hz ? Math.min(rate_hz, SHOWN[modality].rateHz) : undefined }));

const timing = new Timing();
let views = new Map(); // by channel
let arms = [];
let cameras = [];
let shapes = [];
let sensors = new Map(); // by channel, those too large to show among them

const link = new Link({
  subscribe: subscriptions,
  onSession(session) {
    buildViews(session.manifest);
    buildShapes().catch((error) => note(`Cannot draw the shapes: ${error.message}`, "warn"));
    note("Connected", "good");
    if (document.hidden) followVisibility();
  },
  onFrame(channel, frame) {
    const { view, latency } = views.get(channel);
    const timed = link.status.world.mode === "streaming" && link.session;
    const ageNs = timed ? Math.max(0, link.session.now() - frame.ts_mono_ns) : 0;
    if (timed) timing.measure(latency, ageNs);
    // Frames that keep coming, but late, must not look live.
    view.take(frame, performance.now() - ageNs / 1e6);
  },
  onNotification(method, params) {
    if (method === "world.event") noteEvent(params);
    if (method === "safety.approval_requested" || params.event?.startsWith("e_stop")) link.refresh().catch(() => {});
  },
  onStatus(status) {
    setText(byId("robot"), status.name);
    if (link.session) timing.measure("Control round trip", link.session.roundTripNs);
    timing.show(status);
    showApprovals(link, status);
    showSessions(status, link.session);
    [...arms, ...cameras, ...sensors.values(), ...shapes].forEach((view) => view.show(status));
    noteChanges(status);
    draw(); // a hidden tab's title cannot wait for a timer
  },
  onLost(cause) {
    note(`Lost the robot: ${cause.message}`, "bad");
    draw();
  },
});
const estop = new EStop(link);

function buildViews({ embodiments, ...manifest }) {
  const owner = (channel) => embodiments.find(({ channels }) => channels.includes(channel.id));
  sensors = new Map(manifest.observation_channels.filter(isSensor).map((channel) => [channel.id, new SensorView(channel)]));
  views = new Map(shownChannels(manifest).map((channel) => {
    const view = channel.modality === PACKED ? new ArmPlots(owner(channel), channel) : sensors.get(channel.id) ?? new CameraView(channel);
    return [channel.id, { view, latency: SHOWN[channel.modality].latency }];
  }));
  const all = (kind) => [...views.values()].map(({ view }) => view).filter((view) => view instanceof kind);
  arms = all(ArmPlots);
  cameras = all(CameraView);
  byId("arms").replaceChildren(...arms.map(({ element }) => element));
  byId("cameras").replaceChildren(...[...cameras, ...sensors.values()].map(({ element }) => element));
}

async function buildShapes() {
  shapes = (await (await link.get("/shapes")).json()).map((drawing) => new ShapesView(drawing));
  byId("shapes").replaceChildren(...shapes.map(({ element }) => element));
}

/** A tab that nobody sees costs the robot no frames. */
function followVisibility() {
  const { session } = link;
  const change = document.hidden
    ? session?.call("obs.unsubscribe", { channels: [...views.keys()] })
    : session?.subscribe(subscriptions(session.manifest));
  change?.catch((error) => note(error.message, "warn"));
}

function draw() {
  const { state, headline, reasons } = answer(link, arms);
  document.body.dataset.state = state;
  document.body.classList.toggle("operator", link.operator);
  setText(byId("headline"), headline);
  setChildren(byId("reason"), reasons);
  estop.draw();
  drawApprovals(link);
  const carrier = link.status?.world.mode === "lockstep" ? "lockstep over" : "live over";
  setText(byId("link"), link.live ? `${carrier} ${link.session.binding}` : "not connected");
  const waiting = link.live && link.status.world.pending_approvals.length > 0;
  setText(document.querySelector("title"), `${waiting ? "Approval needed" : headline} · ${link.status?.name ?? "awp-edge"}`);
  views.forEach(({ view }) => view.draw());
  shapes.forEach((view) => view.draw(arms));
}

document.addEventListener("visibilitychange", followVisibility);
setInterval(draw, DRAW_MS);
