"""A robot's kinematics as URDF, so that awp-edge limits the very robot that is simulated."""

import xml.etree.ElementTree as xml
from collections.abc import Iterable

import mujoco
import numpy as np

from .._controls import Vector
from ._robots import Robot, joint_name

_ENDLESS_SLIDE_M = (-1000, 1000)


def _text(numbers: Iterable[float]) -> str:
    return " ".join(f"{number:.12g}" for number in numbers)


def _pose(position: Vector, quaternion: Iterable[float] = (1, 0, 0, 0)) -> Vector:
    pose, rotation = np.eye(4), np.empty(9)
    mujoco.mju_quat2Mat(rotation, np.fromiter(quaternion, float))
    pose[:3, :3], pose[:3, 3] = rotation.reshape(3, 3), position
    return pose


def _roll_pitch_yaw(r: Vector) -> tuple[float, float, float]:
    yaw = np.arctan2(r[1, 0], r[0, 0])
    # Roll is taken from what yaw leaves, which is right even where yaw is arbitrary.
    c, s = np.cos(yaw), np.sin(yaw)
    roll = np.arctan2(s * r[0, 2] - c * r[1, 2], c * r[1, 1] - s * r[0, 1])
    return roll, np.arctan2(-r[2, 0], np.hypot(r[0, 0], r[1, 0])), yaw


def _attach(urdf: xml.Element, parent: str, link: str, pose: Vector) -> xml.Element:
    xml.SubElement(urdf, "link", name=link)
    joint = xml.SubElement(urdf, "joint", name=f"{link}/mount", type="fixed")
    xml.SubElement(joint, "parent", link=parent)
    xml.SubElement(joint, "child", link=link)
    xml.SubElement(joint, "origin", xyz=_text(pose[:3, 3]), rpy=_text(_roll_pitch_yaw(pose)))
    return joint


def _attach_joint(urdf: xml.Element, model: mujoco.MjModel, index: int, parent: str, body_pose: Vector) -> str:
    """The body's pose is that at the joint's `ref`, whereas a URDF's origin is that at zero."""
    joint, name = model.joint(index), joint_name(model, index)
    slides, back, limited = joint.type[0] == mujoco.mjtJoint.mjJNT_SLIDE, -joint.qpos0[0], joint.limited[0]
    turn = (np.cos(back / 2), *np.sin(back / 2) * joint.axis)
    origin = _pose(joint.pos + back * joint.axis) if slides else _pose(joint.pos, turn)
    element = _attach(urdf, parent, link := f"{name}/axis", body_pose @ origin)
    element.attrib.update(name=name, type="prismatic" if slides else "revolute" if limited else "continuous")
    xml.SubElement(element, "axis", xyz=_text(joint.axis))
    if slides or limited:
        lower, upper = joint.range if limited else _ENDLESS_SLIDE_M
        xml.SubElement(element, "limit", lower=_text([lower]), upper=_text([upper]))
    return link


def _body_link(model: mujoco.MjModel, body: int) -> str:
    return str(model.body(body).name or f"body_{body}")


def _site_link(model: mujoco.MjModel, site: int) -> str:
    name = model.site(site).name
    return str(name) if name and mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name) < 0 else f"site_{site}"


def tip(model: mujoco.MjModel, wrist: int) -> str:
    """The last site that is fixed to the wrist, or else the last such body."""
    sites = np.flatnonzero(model.body_weldid[model.site_bodyid] == wrist)
    bodies = np.flatnonzero(model.body_weldid == wrist)
    return _site_link(model, sites[-1]) if sites.size else _body_link(model, bodies[-1])


def describe(model: mujoco.MjModel, robot: Robot) -> str:
    """Each body and site is a link, under the world's. A joint that no actuator drives is fixed."""
    urdf = xml.Element("robot", name=_body_link(model, robot.root))
    xml.SubElement(urdf, "link", name=_body_link(model, 0))
    for body in map(model.body, np.flatnonzero(model.body_rootid == robot.root)):
        parent, pose = _body_link(model, body.parentid[0]), _pose(body.pos, body.quat)
        for joint in sorted(joint for joint in robot.joints if model.jnt_bodyid[joint] == body.id):
            parent, pose = _attach_joint(urdf, model, joint, parent, pose), _pose(-model.jnt_pos[joint])
        mount = _attach(urdf, parent, link := _body_link(model, body.id), pose)
        if robot.floats and body.id == robot.root:
            mount.set("type", "floating")
        for site in map(model.site, np.flatnonzero(model.site_bodyid == body.id)):
            _attach(urdf, link, _site_link(model, site.id), _pose(site.pos, site.quat))
    xml.indent(urdf)
    return xml.tostring(urdf, encoding="unicode")
