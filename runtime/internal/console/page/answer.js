// The answer to "what is the robot doing, and if nothing, why?". The runtime words the reasons, and the page only the headline.

import { el, sentence } from "./dom.js";

export const agentName = (status, sessionId) => status.world.sessions.find(({ id }) => id === sessionId)?.agent.name ?? sessionId;

/** Returns the page's state, a headline and the elements that give the reasons. Arms are the plots, which know what the servos do. */
export function answer(link, arms) {
  const say = (state, headline, reason) => ({ state, headline, reasons: [el("p", reason)] });
  if (link.locked) return say("locked", "No access", `${sentence(link.problem)}. Open the link that "awp-edge console" prints.`);
  if (!link.live) {
    const cause = link.problem ? ` ${sentence(link.problem)}.` : "";
    if (!link.problem && !link.session) return say("connecting", "Connecting", "");
    const since = link.liveMs === undefined ? "" : ` for ${Math.round((performance.now() - link.liveMs) / 1000)} s`;
    return say("lost", `No contact with the robot${since}`, `It may be moving, and nothing below is live.${cause} Reconnecting…`);
  }
  const [state, headline] = headlineOf(link.status, arms);
  return { state, headline, reasons: reasonsOf(link.status) };
}

function headlineOf({ world, why, arms: servos }, arms) {
  const plotOf = (id) => arms.find((arm) => arm.id === id);
  // The joint stream knows sooner than the status does.
  const moving = why.some(({ embodiment, moving }) => (plotOf(embodiment)?.fresh ? plotOf(embodiment).moving : moving));
  if (servos?.some((arm) => arm.fault && !arm.fault_cleared)) return ["stopped", "Fault"];
  if (world.embodiments.some(({ estop }) => estop)) return ["stopped", moving ? "Stopping" : "Stopped"];
  return moving ? ["moving", "Moving"] : ["idle", "Not moving"];
}

/** Embodiments with the same reason share a line. */
function reasonsOf({ why }) {
  const names = new Map();
  for (const { embodiment, text } of why) names.set(text, [...(names.get(text) ?? []), embodiment]);
  return [...names].map(([text, embodiments]) => el("p", el("b", embodiments.join(", ")), `: ${text}`));
}
