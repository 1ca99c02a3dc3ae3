// An arm's collision shapes and its obstacles, in a parallel projection that a drag turns.

import { el, setText, svg } from "./dom.js";

const [CAPSULE, BOX, CYLINDER] = [0, 1, 2];
const ORIGIN = { Position: [0, 0, 0], Rotation: [[1, 0, 0], [0, 1, 0], [0, 0, 1]] };

const plus = (a, scale, b) => a.map((x, i) => x + scale * b[i]);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const turn = (pose, v) => pose.Rotation.reduce((sum, axis, i) => plus(sum, v[i], axis), [0, 0, 0]);
const place = (pose, v) => plus(pose.Position, 1, turn(pose, v));
const within = (outer, pose) => ({ Position: place(outer, pose.Position), Rotation: pose.Rotation.map((axis) => turn(outer, axis)) });
const spin = (v, axis, angle) => plus(plus(v.map((x) => x * Math.cos(angle)), Math.sin(angle), cross(axis, v)), (1 - Math.cos(angle)) * dot(axis, v), axis);

function posesOf(frames, positions) {
  const poses = [];
  for (const { Parent, Fixed, AtZero, Joint, Scale, Axis, Prismatic } of frames) {
    const pose = within(poses[Parent] ?? ORIGIN, AtZero);
    const [way, axis] = [Scale * positions[Joint], turn(pose, Axis)];
    if (!Fixed && Prismatic) pose.Position = plus(pose.Position, way, axis);
    else if (!Fixed) pose.Rotation = pose.Rotation.map((v) => spin(v, axis, way));
    poses.push(pose);
  }
  return poses;
}

/** A shape's lines, in its own frame. Those of a plane are a grid around the foot of the base. */
function linesOf({ Form, Half: [x, y, z], Radius, Pose }, reach) {
  if (Form === CAPSULE) return [[[0, 0, -z], [0, 0, z]]];
  if (Form === BOX || Form === CYLINDER) {
    const rim = Form === BOX ? [[x, y], [-x, y], [-x, -y], [x, -y]]
      : Array.from({ length: 12 }, (_, i) => [Radius * Math.cos((i * Math.PI) / 6), Radius * Math.sin((i * Math.PI) / 6)]);
    return [...[z, -z].map((end) => [...rim, rim[0]].map((point) => [...point, end])), ...rim.map((point) => [[...point, z], [...point, -z]])];
  }
  const [u, v] = Pose.Rotation.map((axis) => -dot(axis, Pose.Position));
  const half = 0.6 * reach;
  return [-1, -0.5, 0, 0.5, 1].flatMap((i) => [[[u + i * half, v - half, 0], [u + i * half, v + half, 0]], [[u - half, v + i * half, 0], [u + half, v + i * half, 0]]]);
}

export class ShapesView {
  #drawing;
  #reach;
  #picture;
  #note = el("p.note");
  #near = [];
  #azimuth = -0.9;
  #elevation = 0.4;
  #drawn;

  constructor(drawing) {
    this.#drawing = drawing;
    const lengths = [];
    for (const { Parent, AtZero } of drawing.Frames) lengths.push((lengths[Parent] ?? 0) + Math.hypot(...AtZero.Position));
    const reach = (this.#reach = Math.max(...lengths, 0.2));
    this.#picture = svg("svg", { viewBox: [-0.7, -0.75, 1.4, 1.05].map((x) => x * reach).join(" "), role: "img", "aria-label": "The shapes and the obstacles" });
    this.#picture.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
      if (!buttons) return;
      this.#azimuth -= movementX / 100;
      this.#elevation = Math.min(Math.max(this.#elevation + movementY / 100, 0), Math.PI / 2);
    });
    this.element = el("section.card.shapes", el("h2", `Around ${drawing.Groups[0]}`, el("small", "drag to turn")), this.#picture, this.#note);
  }

  /** Lockstep has no status of servos. */
  show({ arms }) {
    const near = arms?.flatMap((arm) => arm.groups ?? []).find((group) => group.near && this.#drawing.Groups.includes(group.embodiment))?.near;
    this.#near = near?.bodies ?? [];
    setText(this.#note, near ? `Held back: ${near.text}` : "Nothing holds it back");
  }

  /** Arms are the plots, which know the positions. */
  draw(arms) {
    const parts = this.#drawing.Groups.map((id) => arms.find((arm) => arm.id === id)?.positions);
    if (parts.includes(undefined)) return;
    const positions = parts.flatMap((part) => [...part]);
    const state = [positions.map((x) => x.toFixed(3)), this.#azimuth, this.#elevation, this.#near].join();
    if (state === this.#drawn) return;
    this.#drawn = state;
    const right = [-Math.sin(this.#azimuth), Math.cos(this.#azimuth), 0];
    const down = spin([0, 0, -1], right, -this.#elevation);
    const away = cross(right, down);
    const poses = posesOf(this.#drawing.Frames, positions);
    const paths = this.#drawing.Bodies.flatMap(({ Name, Frame, Obstacle, Shapes }) => Shapes.map((shape) => {
      const pose = within(poses[Frame], shape.Pose);
      const project = (point) => [right, down].map((axis) => dot(axis, place(pose, point)).toFixed(4)).join(" ");
      const path = svg("path", {
        d: linesOf(shape, this.#reach).map((line) => `M${line.map(project).join("L")}`).join(""),
        class: [Obstacle ? "obstacle" : "link", shape.Form === CAPSULE ? "solid" : "wire", this.#near.includes(Name) ? "near" : ""].join(" "),
      }, svg("title", {}, Name));
      if (shape.Form === CAPSULE) path.style.strokeWidth = 2 * shape.Radius;
      return { path, depth: dot(away, pose.Position) };
    }));
    this.#picture.replaceChildren(...paths.sort((a, b) => b.depth - a.depth).map(({ path }) => path));
  }
}
