"""Observe and move a robot that awp-edge serves. A Core Agent of the Agent World Protocol, 0.1-draft.12."""

import sys

from ._native import Error, Frame, Image, JointState, Sample

if sys.version_info >= (3, 11):  # noqa: UP036
    from ._actions import Action
    from ._arm import Arm, Limit
    from ._channel import Channel
    from ._errors import ActionFailed, Closed, Overflow, Refused, Stopped
    from ._group import Group, GroupState
    from ._newest import Newest
    from ._policy import PolicyRun, run_policy
    from ._servo import Servo
    from ._session import Session, connect
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            raise ImportError(f"awp_edge.{name} needs Python 3.11, as awp-python does; awp_edge.link works on 3.10")
        raise AttributeError(f"module 'awp_edge' has no attribute {name!r}")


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
