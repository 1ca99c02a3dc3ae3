// The actions that wait for an operator's decision.

import { agentName } from "./answer.js";
import { byId, el, setText } from "./dom.js";
import { note } from "./events.js";
import { Lapsing } from "./lapsing.js";

// A prompt that has just appeared or moved cannot be approved by a click meant for something else.
const SETTLE_MS = 700;
const STANDING_S = 30;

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
  }
  [...prompts.values()].forEach((prompt, i) => prompt.update(status, link.session?.manifest, prompts.size > 1 ? `${i + 1} of ${prompts.size}` : ""));
  if (gone.length > 0) prompts.forEach((prompt) => prompt.settle());
}

export function drawApprovals(link) {
  prompts.forEach((prompt) => prompt.draw(link));
}

class Prompt {
  #request;
  #approve = el("button.go.approve", "Approve");
  #deny = el("button.deny", "Deny");
  #error = el("p.error");
  #timeLeft = el("small");
  #advice = el("p.note");
  #refusal = new Lapsing();
  #settling = new Lapsing(SETTLE_MS);
  #standing;

  constructor(link, request, status) {
    const { approval_id, requester, type, params, task } = (this.#request = request);
    const who = agentName(status, requester.session);
    const decide = (decision, verb, standing) =>
      link.call("safety.approval.respond", { approval_id, decision, standing }).then(
        () => note(`You ${verb} ${type} for ${who}`),
        (refusal) => this.#refusal.set(refusal.message),
      );
    this.#approve.onclick = () => decide("approve", "approved", this.#standing);
    this.#deny.onclick = () => decide("deny", "denied");
    // What the agent claims comes last, so that it cannot push the rest out of view.
    this.element = el("section.prompt",
      el("div.question",
        el("h2", `Approve ${type} on ${requester.embodiment}?`, this.#timeLeft),
        this.#error,
        el("p.forbidden", "Only the operator's link can decide. This one watches."),
        Object.keys(params ?? {}).length > 0 && el("pre.quote", JSON.stringify(params)),
        this.#advice,
        el("p", "Asked by ", el("q", who)),
        task && el("p.quote", task.content.map(({ text }) => text).join(" "))),
      el("div.choices", this.#deny, this.#approve));
    byId("approvals").append(this.element);
    this.settle();
  }

  settle() {
    this.#settling.set(true);
  }

  draw({ live, operator }) {
    if (!live) this.settle(); // it is hidden, and appears anew
    this.#deny.disabled = !operator;
    this.#approve.disabled = !operator || Boolean(this.#settling.value);
    setText(this.#error, this.#refusal.value ?? "");
  }

  update({ world }, manifest, place) {
    const { requester, type, params, expires_at_ns } = this.#request;
    const session = world.sessions.find(({ id }) => id === requester.session);
    if (!session) return;
    const seconds = Math.max(0, Math.ceil((expires_at_ns - session.clock_ns) / 1e9));
    setText(this.#timeLeft, [`${seconds} s left`, place].filter(Boolean).join(" · "));
    // Where every action needs a fresh basis, no person is quick enough for the one that asked.
    if (world.mode !== "streaming" || !manifest?.safety_policy["x-awpedge.require_basis"]) return;
    this.#standing = { scope: { type, predicate: { const: params ?? {} } }, expires_at_ns: session.clock_ns + STANDING_S * 1e9 };
    setText(this.#approve, `Allow for ${STANDING_S} s`);
    setText(this.#advice, "This request rests on an observation that is too old by now. The agent may then submit the same again, and it runs at once.");
  }
}
