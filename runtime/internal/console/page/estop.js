// The e-stop and its release.

import { byId, setText } from "./dom.js";
import { note } from "./events.js";
import { Lapsing } from "./lapsing.js";

const CONFIRM_MS = 1000;
const MISSED_MS = 10_000;

export class EStop {
  #link;
  /** The press that nothing has confirmed: {atMs, repeated, failedMs}. */
  #press;
  #missed = new Lapsing(MISSED_MS);
  #armed = new Lapsing();
  #refusal = new Lapsing();

  constructor(link) {
    this.#link = link;
    // On the way down, so that a finger that slips off still stops the robot.
    byId("estop").onpointerdown = () => this.#engage();
    byId("estop").onclick = ({ detail }) => detail === 0 && this.#engage();
    addEventListener("keydown", ({ key, repeat }) => key === "Escape" && !repeat && this.#engage());
    byId("release-ask").onclick = () => this.#arm(byId("release-confirm").hidden);
    byId("release-confirm").onclick = () => this.#release();
  }

  async #engage() {
    const press = (this.#press = { atMs: performance.now(), repeated: this.#overdue });
    this.#arm(false);
    try {
      await this.#link.estop();
      if (this.#press === press) this.#press = undefined;
      this.#missed.set(false);
    } catch {
      press.failedMs = performance.now();
    }
  }

  #arm(armed) {
    this.#armed.set(armed);
    this.#refusal.set("");
    this.draw();
  }

  #release() {
    this.#arm(false);
    this.#link.call("x-awpedge.estop_release").catch(({ message }) => {
      this.#refusal.set(`It stays engaged. ${message}`);
      note(`The release was refused: ${message}`, "warn");
    });
  }

  /** Pressing again does not take back the alarm. */
  get #overdue() {
    return this.#press?.repeated || this.#press?.failedMs || performance.now() - this.#press?.atMs > CONFIRM_MS;
  }

  /** Only a status that is newer than a press can say what became of it. */
  #alarm(stopped) {
    const { live, statusAskedMs } = this.#link;
    if (live && stopped && statusAskedMs > this.#press?.atMs) this.#press = undefined;
    if (live && statusAskedMs > this.#press?.failedMs) {
      this.#press = undefined;
      this.#missed.set(true);
      note("The e-stop that you pressed is not engaged", "bad");
    }
    if (stopped || !live) this.#missed.set(false);
    if (this.#overdue) return "The e-stop is NOT confirmed. Use the hardware stop.";
    return this.#missed.value ? "Contact is back, and the e-stop is NOT engaged." : "";
  }

  draw() {
    const { status, live, locked, operator } = this.#link;
    const engaged = status?.world.embodiments.map(({ estop }) => estop) ?? [false];
    const alarm = this.#alarm(engaged.every(Boolean));
    setText(byId("alarm"), alarm);
    byId("alarm").hidden = !alarm;
    byId("estop").disabled = locked;

    byId("release").hidden = !engaged.some(Boolean);
    if (byId("release").hidden || !live) [this.#armed, this.#refusal].forEach((left) => left.set(undefined));
    byId("release-ask").disabled = !operator;
    byId("release-confirm").hidden = !this.#armed.value;
    setText(byId("release-ask"), this.#armed.value ? "Cancel" : "Release…");
    setText(byId("release-error"), this.#refusal.value ?? "");
  }
}
