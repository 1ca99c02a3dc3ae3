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
    const since = link.heardMs === undefined ? "" : ` for ${Math.round((performance.now() - link.heardMs) / 1000)} s`;
    return say("lost", `No contact with the robot${since}`, `It may be moving, and nothing below is live.${cause} Reconnecting…`);
  }

  const { status } = link;
  const { embodiments, sessions } = status.world;
  const faulty = status.arms?.find((arm) => arm.fault);
  const stopped = embodiments.find((embodiment) => embodiment.estop);
  const moving = arms.some((arm) => arm.moving);
  const clamped = arms.some((arm) => arm.clamped);
  const running = sessions.flatMap(({ agent, actions }) =>
    actions.filter(({ state }) => ["executing", "cancelling"].includes(state)).map((action) => ({ agent, ...action })));
  const doing = running.map(({ agent, type, embodiment }) => `${agent.name} runs ${type} on ${embodiment}`).join("; ");

  if (faulty) return say("stopped", "Fault", `${faulty.id}: ${faulty.fault}`);
  if (stopped && !moving) return say("stopped", "Stopped", sentence(stopped.idle));
  if (moving) return say("moving", doing ? "Moving" : "Braking", doing ? doing + (clamped ? ", and a limit holds it back" : "") : "");
  if (doing && status.world.mode === "streaming") {
    if (!running.every(({ embodiment }) => arms.some((arm) => arm.id === embodiment && arm.fresh))) return say("moving", "Running", doing);
    return say("idle", "Holding", `${doing}, ${clamped ? "but a limit holds it back" : "and asks for no motion"}`);
  }
  const reasons = embodiments.filter(({ id, idle }) => idle && arms.some((arm) => arm.id === id));
  if (reasons.length === 0) return say("moving", "Running", doing);
  return say("idle", "Not moving", reasons.map(({ id, idle }) => `${id}: ${idle}`).join("; "));
}
