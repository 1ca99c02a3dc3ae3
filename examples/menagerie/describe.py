"""Prints the kinematics of a MuJoCo Menagerie arm as URDF, so that awp-edge limits the very arm that is simulated.

It suits an arm whose bodies have at most one joint each, at their origin. Each site becomes a link.
"""

import sys
import xml.etree.ElementTree as xml
from collections.abc import Iterable

import mujoco
import mujoco_menagerie
import numpy as np
from numpy.typing import NDArray

KINDS = {int(mujoco.mjtJoint.mjJNT_HINGE): "revolute", int(mujoco.mjtJoint.mjJNT_SLIDE): "prismatic"}


def text(numbers: Iterable[float]) -> str:
    return " ".join(f"{number:.12g}" for number in numbers)


def roll_pitch_yaw(quaternion: NDArray[np.float64]) -> tuple[float, float, float]:
    r = np.empty((3, 3))
    mujoco.mju_quat2Mat(r.reshape(9), quaternion)
    yaw = np.arctan2(r[1, 0], r[0, 0])
    # Roll is taken from what yaw leaves, which is right even where yaw is arbitrary.
    c, s = np.cos(yaw), np.sin(yaw)
    roll = np.arctan2(s * r[0, 2] - c * r[1, 2], c * r[1, 1] - s * r[0, 1])
    return roll, np.arctan2(-r[2, 0], np.hypot(r[0, 0], r[1, 0])), yaw


def attach(
    robot: xml.Element, parent: str, link: str, position: NDArray[np.float64], quaternion: NDArray[np.float64]
) -> xml.Element:
    xml.SubElement(robot, "link", name=link)
    joint = xml.SubElement(robot, "joint", name=f"{link}_mount", type="fixed")
    xml.SubElement(joint, "parent", link=parent)
    xml.SubElement(joint, "child", link=link)
    xml.SubElement(joint, "origin", xyz=text(position), rpy=text(roll_pitch_yaw(quaternion)))
    return joint


def describe(model: mujoco.MjModel, name: str) -> xml.Element:
    robot = xml.Element("robot", name=name)
    xml.SubElement(robot, "link", name=model.body(0).name)
    for body in map(model.body, range(1, model.nbody)):
        element = attach(robot, model.body(body.parentid[0]).name, body.name, body.pos, body.quat)
        if body.jntnum[0] == 0:
            continue
        joint = model.joint(body.jntadr[0])
        if body.jntnum[0] > 1 or joint.pos.any() or joint.qpos0.any() or joint.type[0] not in KINDS:
            sys.exit(f"cannot describe the joints of body {body.name}")
        element.attrib.update(name=joint.name, type=KINDS[joint.type[0]])
        xml.SubElement(element, "axis", xyz=text(joint.axis))
        xml.SubElement(element, "limit", lower=text(joint.range[:1]), upper=text(joint.range[1:]))
    for site in map(model.site, range(model.nsite)):
        attach(robot, model.body(site.bodyid[0]).name, site.name, site.pos, site.quat)
    return robot


if __name__ == "__main__":
    arm = mujoco_menagerie.get("universal_robots_ur5e")
    urdf = describe(arm.model(arm.default_model), arm.name)
    xml.indent(urdf)
    print(xml.tostring(urdf, encoding="unicode"))
