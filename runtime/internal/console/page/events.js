// The event list: what the world announces, and what changes between two statuses.

import { agentName } from "./answer.js";
import { byId, el, sentence } from "./dom.js";

const KEPT = 200;
const SAME_EVENT_MS = 1000;
const RECENT_NS = 5e9;

const WORDING = {
  e_stop_engaged: ["E-stop engaged", "bad"],
  e_stop_released: ["E-stop released", "good"],
  envelope_violation: ["Envelope violated", "bad"],
  world_shutdown: ["The runtime is shutting down", "bad"],
};

let last = {};

/** Tone is "good", "warn", "bad" or absent. */
export function note(text, tone = "") {
  // Each embodiment reports the one e-stop.
  if (text === last.text && performance.now() - last.atMs < SAME_EVENT_MS) return;
  last = { text, atMs: performance.now() };
  const list = byId("events");
  list.prepend(el(`li.${tone}`, el("time", new Date().toLocaleTimeString("en-GB")), el("span", text)));
  list.children[KEPT]?.remove();
}

export function noteEvent({ event, detail = {} }) {
  const [words, tone] = WORDING[event] ?? [sentence(event.replaceAll("_", " ")), "warn"];
  const about = event.startsWith("e_stop") ? undefined : (detail.embodiment ?? detail.channel);
  note([words, about, detail.reason].filter(Boolean).join(": "), tone);
}

let facts = new Map();
let refused = {};

/** Notes each fact that has begun or ended since the last status. */
export function noteChanges(status) {
  const before = facts;
  facts = factsOf(status);
  for (const [key, { ended }] of [...before].reverse()) if (!facts.has(key) && ended) note(ended);
  for (const [key, { began, tone }] of facts) if (!before.has(key)) note(began, tone);

  const refusal = status.world.last_refusal;
  if (!refusal || refusal.age_ns > RECENT_NS) return;
  // Uptime and age are read at slightly different moments.
  const atNs = status.uptime_ns - refusal.age_ns;
  const key = [refusal.session, refusal.what, refusal.text].join();
  if (key === refused.key && Math.abs(atNs - refused.atNs) < SAME_EVENT_MS * 1e6) return;
  refused = { key, atNs };
  note(`${refusal.what} of ${agentName(status, refusal.session)}: ${refusal.text}`, "warn");
}

function factsOf({ world, arms }) {
  const found = new Map();
  for (const { id, agent: { name }, embodiments, actions, safe_state, state } of world.sessions) {
    if (embodiments.length === 0) continue;
    found.set(id, { began: `${name} holds ${embodiments.join(", ")}`, ended: `${name} has left` });
    if (state === "suspended") found.set(`${id} suspended`, { began: `${name} has lost its connection`, tone: "warn" });
    if (safe_state) found.set(`${id} safe`, { began: `${name} is in the safe state`, tone: "warn" });
    for (const { id: action, type, state } of actions) {
      if (state === "pending_approval") found.set(`${id} asks ${action}`, { began: `${name} asks to ${type}`, tone: "warn" });
      if (state === "executing") found.set(`${id} runs ${action}`, { began: `${name} runs ${type}`, ended: `${type} has ended` });
    }
  }
  for (const hold of world.holds ?? []) found.set(hold, { began: sentence(hold), ended: `Cleared: ${hold}`, tone: "bad" });
  for (const { id, fault, fault_cleared } of arms ?? []) {
    if (fault && !fault_cleared) found.set(`${id} fault`, { began: `${id}: ${fault}`, ended: `${id}: the fault has cleared`, tone: "bad" });
  }
  return found;
}
