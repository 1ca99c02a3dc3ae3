// The e-stop, its release, and approvals.

import { agentName } from "./answer.js";
import { byId, el, setText } from "./dom.js";
import { note } from "./events.js";

const CONFIRM_MS = 1000;
// A prompt that has just appeared or moved cannot be approved by a click meant for something else.
const SETTLE_MS = 700;
const STANDING_S = 30;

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
    prompts.get(request.approval_id).update(status, link.session?.manifest);
  }
  if (gone.length > 0) prompts.forEach((prompt) => prompt.settle());
}

class Prompt {
  #request;
  #approve = el("button.go.approve", "Approve");
  #timeLeft = el("small");
  #advice = el("p.note");
  #settling;
  #standing;

  constructor(link, request, status) {
    const { approval_id, requester, type, params, task } = (this.#request = request);
    const who = agentName(status, requester.session);
    const deny = el("button.deny", "Deny");
    const error = el("p.error");
    const decide = (decision, verb, standing) =>
      link.call("safety.approval.respond", { approval_id, decision, standing }).then(
        () => note(`You ${verb} ${type} for ${who}`),
        (refusal) => setText(error, refusal.message),
      );
    this.#approve.onclick = () => decide("approve", "approved", this.#standing);
    deny.onclick = () => decide("deny", "denied");
    this.element = el("section.prompt",
      el("div",
        el("h2", `Approve ${type} on ${requester.embodiment}?`, this.#timeLeft),
        el("p", "Asked by ", el("q", who)),
        task && el("p.quote", task.content.map(({ text }) => text).join("\n")),
        Object.keys(params ?? {}).length > 0 && el("pre.quote", JSON.stringify(params)),
        this.#advice,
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

  update({ world }, manifest) {
    const { requester, type, params, expires_at_ns } = this.#request;
    const session = world.sessions.find(({ id }) => id === requester.session);
    if (!session) return;
    setText(this.#timeLeft, `${Math.max(0, Math.ceil((expires_at_ns - session.clock_ns) / 1e9))} s left`);
    // Where every action needs a fresh basis, no person is quick enough for the one that asked.
    if (world.mode !== "streaming" || !manifest?.safety_policy["x-awpedge.require_basis"]) return;
    this.#standing = { scope: { type, predicate: { const: params ?? {} } }, expires_at_ns: session.clock_ns + STANDING_S * 1e9 };
    setText(this.#approve, `Allow for ${STANDING_S} s`);
    setText(this.#advice, "This request rests on an observation that is too old by now. The agent may then submit the same again, and it runs at once.");
  }
}
