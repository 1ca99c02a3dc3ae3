// The e-stop, its release, and approvals.

import { agentName } from "./answer.js";
import { byId, el, setText } from "./dom.js";
import { note } from "./events.js";

const CONFIRM_MS = 1000;
// A prompt that has just appeared or moved cannot be approved by a click meant for something else.
const SETTLE_MS = 700;

export function wireEStop(link) {
  const alarm = byId("alarm");
  const engage = async () => {
    const unconfirmed = () => {
      setText(alarm, "The e-stop is NOT confirmed. Use the hardware stop.");
      alarm.hidden = false;
    };
    const overdue = setTimeout(unconfirmed, CONFIRM_MS);
    askToRelease(false);
    await link.estop().then(() => (alarm.hidden = true), unconfirmed);
    clearTimeout(overdue);
  };
  // On the way down, so that a finger that slips off still stops the robot.
  byId("estop").onpointerdown = engage;
  byId("estop").onclick = ({ detail }) => detail === 0 && engage();
  addEventListener("keydown", ({ key, repeat }) => key === "Escape" && !repeat && engage());

  byId("release-ask").onclick = () => askToRelease(byId("release-confirm").hidden);
  byId("release-confirm").onclick = () => {
    askToRelease(false);
    link.call("x-awpedge.estop_release").catch((error) => setText(byId("release-error"), `It stays engaged. ${error.message}`));
  };
}

function askToRelease(asking) {
  byId("release-confirm").hidden = !asking;
  setText(byId("release-ask"), asking ? "Cancel" : "Release…");
  setText(byId("release-error"), "");
}

export function showEStop({ world }) {
  const engaged = world.embodiments.filter(({ estop }) => estop).length;
  byId("release").hidden = engaged === 0;
  if (engaged === 0) askToRelease(false);
  if (engaged === world.embodiments.length) byId("alarm").hidden = true;
}

const prompts = new Map(); // by approval id

export function showApprovals(link, status) {
  const pending = status.world.pending_approvals;
  const gone = [...prompts.keys()].filter((id) => !pending.some(({ approval_id }) => approval_id === id));
  for (const id of gone) {
    prompts.get(id).element.remove();
    prompts.delete(id);
  }
  for (const request of pending) {
    if (!prompts.has(request.approval_id)) prompts.set(request.approval_id, new Prompt(link, request, status));
    prompts.get(request.approval_id).showTimeLeft(status);
  }
  if (gone.length > 0) prompts.forEach((prompt) => prompt.settle());
}

class Prompt {
  #request;
  #approve = el("button.go.approve", "Approve");
  #timeLeft = el("small");
  #settling;

  constructor(link, request, status) {
    const { approval_id, requester, type, params, task } = (this.#request = request);
    const who = agentName(status, requester.session);
    const deny = el("button.deny", "Deny");
    const error = el("p.error");
    const decide = (decision, verb) =>
      link.call("safety.approval.respond", { approval_id, decision }).then(
        () => note(`You ${verb} ${type} for ${who}`),
        (refusal) => setText(error, refusal.message),
      );
    this.#approve.onclick = () => decide("approve", "approved");
    deny.onclick = () => decide("deny", "denied");
    this.element = el("section.prompt",
      el("div",
        el("h2", `Approve ${type} on ${requester.embodiment}?`, this.#timeLeft),
        el("p", "Asked by ", el("q", who)),
        task && el("p.quote", task.content.map(({ text }) => text).join("\n")),
        Object.keys(params ?? {}).length > 0 && el("pre.quote", JSON.stringify(params)),
        error),
      el("div.choices", deny, this.#approve));
    byId("approvals").append(this.element);
    this.settle();
  }

  settle() {
    this.#approve.disabled = true;
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => (this.#approve.disabled = false), SETTLE_MS);
  }

  showTimeLeft({ world }) {
    const session = world.sessions.find(({ id }) => id === this.#request.requester.session);
    if (session) setText(this.#timeLeft, `${Math.max(0, Math.ceil((this.#request.expires_at_ns - session.clock_ns) / 1e9))} s left`);
  }
}
