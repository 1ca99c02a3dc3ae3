"""ROS 2's commands as actions of one embodiment. It reads messages by their fields, and so needs no ROS."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._actions import Action
from ._arm import STATE_TIMEOUT_S
from ._native import Error
from ._servo import Servo
from ._session import Session

TICK_S = 0.05
_PAUSE_TICKS = 10

# The error codes of control_msgs/FollowJointTrajectory.
INVALID_GOAL, INVALID_JOINTS, OLD_HEADER_TIMESTAMP, PATH_TOLERANCE_VIOLATED = -1, -2, -3, -4


class BadTrajectory(Error):
    def __init__(self, code: int, why: str) -> None:
        super().__init__(why)
        self.code = code


def _ns(time: Any) -> int:
    return int(time.sec * 10**9 + time.nanosec)


class Commands:
    """One thread uses it. No call waits for motion, which would starve the other embodiments' streams."""

    def __init__(self, robot: Session, embodiment: str, warn: Callable[[str], object]) -> None:
        self.arm = robot.arm(embodiment)
        self._robot, self._warn = robot, warn
        self._servo: Servo | None = None
        self._trajectory: Action | None = None
        # Ticks, and not time: a bridge that was frozen has seen no pause.
        self._quiet_ticks = _PAUSE_TICKS

    def stream(self, positions: Sequence[float]) -> None:
        """A stream begins with the first message after a pause, so a node that goes on after a stop moves nothing."""
        paused, self._quiet_ticks = self._quiet_ticks >= _PAUSE_TICKS, 0
        try:
            if paused and (not self._servo or self._servo.action.done):
                self._servo = self.arm.servo()
            if self._servo:
                self._servo.send(positions)
        except ValueError as error:
            self._warn(f"{self.arm.id} drops a command: {error}")
        except (Error, TimeoutError) as error:
            self._servo = None
            self._warn(f"{self.arm.id} takes no commands until they pause for {_PAUSE_TICKS * TICK_S:g} s: {error}")

    def follow(self, trajectory: Any, now_ns: int) -> Action:
        """Submits a trajectory_msgs/JointTrajectory in place of what runs. now_ns is on the clock of its stamp."""
        names, points = list(trajectory.joint_names), trajectory.points
        if sorted(names) != sorted(self.arm.joint_names):
            raise BadTrajectory(INVALID_JOINTS, f"the joints are {list(self.arm.joint_names)}, not {names}")
        if not points or any(len(point.positions) != len(names) for point in points):
            raise BadTrajectory(INVALID_GOAL, f"a trajectory needs points, each with {len(names)} positions")
        rows = np.array([point.positions for point in points])[:, [names.index(name) for name in self.arm.joint_names]]
        start_ns = _ns(trajectory.header.stamp) or now_ns
        times_s = np.array([(start_ns - now_ns + _ns(point.time_from_start)) / 1e9 for point in points])
        if (np.diff(times_s) <= 0).any():
            raise BadTrajectory(INVALID_GOAL, "time_from_start must rise from point to point")
        if times_s[-1] < 0:
            raise BadTrajectory(OLD_HEADER_TIMESTAMP, f"the trajectory ended {-times_s[-1]:.3g} s ago")
        times_s, rows = times_s[times_s >= 0], rows[times_s >= 0]
        part = self.arm._part
        try:
            state = self.arm.read(STATE_TIMEOUT_S)
            if times_s[0] > 1e-6:  # as in ROS, the way to the first point takes its time
                times_s, rows = np.r_[0, times_s], np.vstack((state.applied_rad, rows))
            self._trajectory = self._robot.submit(
                part.action_type("follow_trajectory"), part.chunk_params(times_s, rows), embodiment=part.id
            )
        except (Error, TimeoutError, ValueError) as error:
            raise BadTrajectory(INVALID_GOAL, str(error)) from None
        return self._trajectory

    def follow_topic(self, trajectory: Any, now_ns: int) -> None:
        """As follow(), but a trajectory without points stops the arm."""
        try:
            if trajectory.points:
                self.follow(trajectory, now_ns)
                return
            for action in (self._trajectory, self._servo and self._servo.action):
                if action:
                    self.cancel(action)
        except BadTrajectory as error:
            self._warn(f"{self.arm.id} refuses a trajectory: {error}")

    def cancel(self, action: Action) -> None:
        self._robot._control.post(action._abandon)

    def tick(self) -> None:
        """Call it every TICK_S. It is the bridge's sign of life, and raises Closed once the session is over."""
        self._quiet_ticks += 1
        self.arm.poll()
        if (trajectory := self._trajectory) and trajectory.done:
            self._trajectory = None
            if trajectory.status.get("state") != "preempted" and trajectory._cause:
                self._warn(f"{self.arm.id}: {trajectory._cause}")
