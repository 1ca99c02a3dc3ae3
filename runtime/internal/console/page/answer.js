// The one plain answer to "what is the robot doing, and if nothing, why?".

import { sentence } from "./dom.js";

export const agentName = (status, sessionId) => status.world.sessions.find(({ id }) => id === sessionId)?.agent.name ?? sessionId;

/** Returns the page's state, a headline and a reason. Arms are the plots, which know what the servos do. */
export function answer(link, arms) {
  const say = (state, headline, reason) => ({ state, headline, reason });
  if (link.locked) return say("locked", "No access", `${sentence(link.problem)}. Open the link that "awp-edge console" prints.`);
  if (!link.live) {
    const cause = link.problem ? ` ${sentence(link.problem)}.` : "";
    if (!link.problem && !link.session) return say("connecting", "Connecting", "");
    const since = link.liveMs === undefined ? "" : ` for ${Math.round((performance.now() - link.liveMs) / 1000)}\u00a0s`;
    return say("lost", `No contact with the robot${since}`, `It may be moving, and nothing below is live.${cause} Reconnecting…`);
  }

  const { world, why, arms: servos } = link.status;
  const plotOf = (id) => arms.find((arm) => arm.id === id);
  // The joint stream knows sooner than the status does.
  const moving = why.filter(({ embodiment, moving }) => (plotOf(embodiment)?.fresh ? plotOf(embodiment).moving : moving));
  const faulty = servos?.find((arm) => arm.fault && !arm.fault_cleared);
  const recovered = servos?.find((arm) => arm.fault_cleared);
  const stopped = world.embodiments.find((embodiment) => embodiment.estop);
  if (faulty) return say("stopped", "Fault", `${faulty.id}: ${faulty.fault}`);
  if (recovered) return say("stopped", "Stopped", `${recovered.id} had a fault, which has cleared: ${recovered.fault}`);
  if (stopped) return say("stopped", moving.length > 0 ? "Stopping" : "Stopped", sentence(stopped.idle));

  const idle = (id) => world.embodiments.find((embodiment) => embodiment.id === id).idle;
  const tell = (answers) => answers.map(({ embodiment, text }) => `${embodiment}: ${text}`).join("\n");
  if (moving.length > 0) return say("moving", "Moving", tell(moving.filter(({ embodiment }) => !idle(embodiment))));
  const ownsServo = (id) => plotOf(id) && plotOf(id).kind !== "gripper";
  return say("idle", "Not moving", tell(why.filter(({ embodiment }) => ownsServo(embodiment) || !idle(embodiment))));
}
