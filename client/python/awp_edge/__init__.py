"""Observe and move a robot that awp-edge serves. A Core Agent of the Agent World Protocol, 0.1-draft.12."""

from ._actions import Action
from ._arm import Arm, Servo
from ._channel import Channel
from ._errors import ActionFailed, Closed, Overflow, Refused, Stopped
from ._native import Error, Frame, Image, JointState, Sample
from ._session import Session, connect

__all__ = [
    "Action",
    "ActionFailed",
    "Arm",
    "Channel",
    "Closed",
    "Error",
    "Frame",
    "Image",
    "JointState",
    "Overflow",
    "Refused",
    "Sample",
    "Servo",
    "Session",
    "Stopped",
    "connect",
]
