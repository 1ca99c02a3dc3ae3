"""The robots in a model, and how their actuators obey commands."""

import re

import mujoco
import numpy as np

from .._controls import Vector
from .._native import Error
from ..link import FullCommand

_GRIPPER_WORDS = re.compile("finger|gripper|jaw", re.IGNORECASE)
_SCALAR_JOINTS = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)
# What a motor does while it has no command.
_OWN_DAMPING = 2.0


def joint_name(model: mujoco.MjModel, joint: int) -> str:
    return str(model.joint(joint).name or f"joint_{joint}")


def ancestry(model: mujoco.MjModel, body: int) -> list[int]:
    """From a body up to the world, which is left out."""
    return [body, *ancestry(model, model.body_parentid[body])] if body else []


class _Drive:
    """An actuator and its joint. A fixed tendon's first joint stands for all, which are taken to move alike."""

    def __init__(self, model: mujoco.MjModel, index: int) -> None:
        actuator = model.actuator(index)
        self.index, self.joint, self.gear = index, int(actuator.trnid[0]), float(actuator.gear[0])
        kind, tendon = actuator.trntype[0], self.joint
        if kind == mujoco.mjtTrn.mjTRN_TENDON:
            wraps = np.arange(model.tendon_num[tendon]) + model.tendon_adr[tendon]
            if model.wrap_type[wraps[0]] == mujoco.mjtWrap.mjWRAP_JOINT:
                kind, self.joint = mujoco.mjtTrn.mjTRN_JOINT, int(model.wrap_objid[wraps[0]])
                self.gear *= model.wrap_prm[wraps].sum()
        self.is_servo = bool(actuator.biastype[0] == mujoco.mjtBias.mjBIAS_AFFINE and actuator.biasprm[1] < 0)
        is_motor = actuator.biastype[0] == mujoco.mjtBias.mjBIAS_NONE
        if (
            kind != mujoco.mjtTrn.mjTRN_JOINT
            or model.jnt_type[self.joint] not in _SCALAR_JOINTS
            or actuator.dyntype[0] == mujoco.mjtDyn.mjDYN_INTEGRATOR
            or not (self.is_servo or is_motor)
            or not self.gear * actuator.gainprm[0]
        ):
            name = actuator.name or index
            raise Error(f"actuator {name} is no position servo or motor on a hinge, a slide or a fixed tendon")
        self.body = int(model.jnt_bodyid[self.joint])
        self.grips = bool(_GRIPPER_WORDS.search(f"{joint_name(model, self.joint)} {actuator.name}"))


class Robot:
    """The actuated joints under one child of the world: a chain with a tool and perhaps a gripper, or else a body."""

    def __init__(self, model: mujoco.MjModel, root: int, drives: list[_Drive]) -> None:
        self.root = root
        self.floats = any(model.jnt_type[model.jnt_bodyid == root] == mujoco.mjtJoint.mjJNT_FREE)
        own = [drive for drive in drives if not drive.grips]
        chain = ancestry(model, own[-1].body) if own else []
        is_arm = own and not self.floats and all(drive.body in chain for drive in own)
        self.wrist = chain[0] if is_arm else None
        """The body that carries the tool."""
        fingers = [drive for drive in drives if is_arm and drive.body not in chain]
        drives = [drive for drive in drives if drive not in fingers] + fingers
        self.joints = [drive.joint for drive in drives]
        self.names = [joint_name(model, joint) for joint in self.joints]
        if len(set(self.joints)) < len(self.joints):
            raise Error(f"each joint takes one actuator, but these are driven: {self.names}")
        self.arm_joints = len(drives) - len(fingers)
        self.takes = "position" if all(drive.is_servo for drive in drives) else "impedance"

        self._positions, self._speeds = model.jnt_qposadr[self.joints], model.jnt_dofadr[self.joints]
        self._actuators, self._gear = [drive.index for drive in drives], np.array([drive.gear for drive in drives])
        self._gain = model.actuator_gainprm[self._actuators, 0]
        self._bias = model.actuator_biasprm[self._actuators, :3].T * [drive.is_servo for drive in drives]
        self._holds_weight = not self.floats and not model.body_gravcomp[model.body_rootid == root].any()
        self._target = np.zeros(len(drives))

    def measure(self, data: mujoco.MjData) -> tuple[Vector, Vector, Vector]:
        return data.qpos[self._positions], data.qvel[self._speeds], data.qfrc_actuator[self._speeds]

    def hold_here(self, data: mujoco.MjData) -> None:
        self._target = data.qpos[self._positions]

    def obey(self, data: mujoco.MjData, command: FullCommand | None) -> None:
        """Sets the controls for one step. Without a command a servo holds its last target, and a motor damps."""
        position, velocity, _ = self.measure(data)
        torque = data.qfrc_bias[self._speeds] * self._holds_weight
        if self.takes == "position":
            # The actuator's own spring and damper are centred on the command.
            position = self._target = command.position if command else self._target
            velocity = command.velocity if command else np.zeros_like(velocity)
        elif command:
            torque += command.stiffness * (command.position - position) + command.effort
            torque += command.damping * (command.velocity - velocity)
        else:
            torque -= _OWN_DAMPING * velocity
        bias = self._bias[0] + self._gear * (self._bias[1] * position + self._bias[2] * velocity)
        data.ctrl[self._actuators] = (torque / self._gear - bias) / self._gain


def find_robots(model: mujoco.MjModel) -> list[Robot]:
    trees: dict[int, list[_Drive]] = {}
    for drive in sorted((_Drive(model, i) for i in range(model.nu)), key=lambda drive: drive.joint):
        trees.setdefault(int(model.body_rootid[drive.body]), []).append(drive)
    if not trees:
        raise Error("the model has no actuator")
    return [Robot(model, root, drives) for root, drives in trees.items()]
