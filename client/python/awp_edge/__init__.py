"""Observe and move a robot that awp-edge serves. A Core Agent of the Agent World Protocol, 0.1-draft.12."""

from ._actions import Action
from ._arm import Arm, Limit
from ._channel import Channel
from ._errors import ActionFailed, Closed, Overflow, Refused, Stopped
from ._group import Group, GroupState
from ._native import Error, Frame, Image, JointState, Sample
from ._newest import Newest
from ._policy import PolicyRun, run_policy
from ._servo import Servo
from ._session import Session, connect

__all__ = [
    "Action",
    "ActionFailed",
    "Arm",
    "Channel",
    "Closed",
    "Error",
    "Frame",
    "Group",
    "GroupState",
    "Image",
    "JointState",
    "Limit",
    "Newest",
    "Overflow",
    "PolicyRun",
    "Refused",
    "Sample",
    "Servo",
    "Session",
    "Stopped",
    "connect",
    "run_policy",
]
