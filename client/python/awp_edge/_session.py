"""The blocking form of a session."""

import atexit
import os
import time
from collections.abc import Coroutine, Mapping
from typing import Any, Self, Unpack

from . import _requests
from ._actions import Action, Submission
from ._arm import Arm
from ._channel import Channel
from ._core import Core
from ._group import Group, find_parts
from ._loop import detach
from ._native import Frame, Image, Sample
from ._newest import Newest, gather
from ._options import Keywords, Options
from ._params import plain
from ._part import find_part

_unclosed: set[Core] = set()


@atexit.register
def _close_all() -> None:
    cores = [core for core in _unclosed.copy() if not core.ended]
    for core in cores:  # so that no robot moves on while another brakes
        core.control.post(core.abandon)
    for core in cores:
        core.control.run(core.close(), finish=True)


def _disown_all() -> None:
    while _unclosed:
        _unclosed.pop().disown()


os.register_at_fork(after_in_child=_disown_all)


class SessionBase:
    """What the blocking and asyncio sessions share."""

    def __init__(self, core: Core) -> None:
        self.id = core.id
        self.manifest: dict[str, Any] = core.manifest
        self._core, self._control = core, core.control
        _unclosed.difference_update([other for other in _unclosed.copy() if other.ended])
        _unclosed.add(core)

    @classmethod
    async def _open(cls, core: Core) -> Self:
        """Runs on the control thread, so that no interrupt comes between opening and being closed at exit."""
        await core.open()
        return cls(core)

    @property
    def binding(self) -> str:
        """How frames travel at the moment: "shm", "ws" or "inline"."""
        return self._core.binding

    @property
    def frame_tree(self) -> dict[str, dict[str, Any]]:
        """The coordinate frames by id, each with its parent and, if it is fixed there, its transform."""
        tree = (self._core.protocol.ready or {}).get("frame_tree", {})
        return {frame["id"]: frame for frame in tree.get("frames", ())}

    def now_ns(self) -> int:
        """The session clock, which is that of every timestamp. It has no meaning in lockstep."""
        return time.monotonic_ns() + self._core.pulse.offset_ns

    def keep_alive(self) -> None:
        """Says that the policy is still deciding. Call it from the loop that decides, never from a timer."""
        self._core.pulse.seen = True

    def why(self) -> str:
        """Says in one line what each embodiment is doing or, if nothing, why: the words of `awp-edge status`.

        It takes a round trip, and is no sign of life. After 0.25 s without an answer it says what the session knows.
        """
        return self._core.actions.why()

    def events(self) -> list[dict[str, Any]]:
        """Takes the world's events since the last call, at most the newest 256."""
        return [self._core.events.popleft() for _ in range(len(self._core.events))]

    def _e_stop_servos(self) -> Coroutine[Any, Any, None] | None:
        """Returns the work that is left for the control thread, if the servos cannot be reached directly."""
        try:
            self._core.address.e_stop_servos()
        except OSError as obstacle:
            return _requests.e_stop_through_gateway(self._core, obstacle)
        except BaseException:  # Ctrl-C must not cost the e-stop
            self._control.post(detach, _requests.e_stop_through_gateway(self._core, InterruptedError()))
            raise
        return None


class Session(SessionBase):
    """One agent's session with a world. Any thread may use it."""

    def arm(self, name: str | None = None) -> Arm:
        """An arm, a gripper, a body or a base. By default the first that the session binds, grippers aside."""
        return Arm(self._core, self._control.run(find_part(self._core, name)))

    def group(self, *names: str) -> Group:
        """Several embodiments as one arm, with their joints in that order."""
        return Group(self._core, self._control.run(find_parts(self._core, names)))

    def camera(self, name: str | None = None, rate_hz: float | None = None) -> Channel[Image]:
        """By default the first. Given a name that ends in `_jpeg`, this process decodes the pictures, and faster."""
        return self._control.run(_requests.subscribe_camera(self._core, name, rate_hz))

    def sensor(self, name: str, rate_hz: float | None = None) -> Channel[Sample]:
        """By its id in the configuration."""
        return self._control.run(_requests.subscribe_sensor(self._core, name, rate_hz))

    def channel(self, name: str, rate_hz: float | None = None) -> Channel[Frame]:
        """Subscribes, or changes a rate. Every call with one name returns the same Channel."""
        return self._control.run(_requests.subscribe(self._core, name, rate_hz))

    def newest(self, *names: str, timeout: float | None = None) -> Newest:
        """The newest frame of each channel, read before or not. It waits only for a channel's first."""
        channels = [self._core.channels.get(name) or self.channel(name) for name in names]
        while True:
            frames, silent = gather(channels)
            if not silent:
                return frames
            silent.read(timeout)

    def submit(
        self, action_type: str, params: Mapping[str, Any] | None = None, **options: Unpack[Submission]
    ) -> Action:
        """Returns once the action is admitted. It runs at most once, even if the connection is lost meanwhile."""
        return self._core.actions.send(self._core.actions.compose(action_type, params, options))

    def do(self, action_type: str, params: Mapping[str, Any] | None = None, **options: Unpack[Submission]) -> None:
        """Submits an action and waits for it to complete. Ctrl-C cancels it."""
        actions = self._core.actions
        self._control.run(actions.do(actions.compose(action_type, params, options)), self._core.pulse)

    def stop(self) -> None:
        """Cancels every live action, and returns with the robot at rest. It cannot be refused."""
        self._control.run(self._core.actions.stop(), self._core.pulse, finish=True)

    def estop(self) -> None:
        """Engages the e-stop, which only an operator releases. Locally it goes straight to the servos."""
        if work := self._e_stop_servos():
            self._control.run(work, finish=True)

    def tick(self, count: int = 1) -> int:
        """Advances a lockstep world, and returns the tick reached once every channel holds its frame."""
        return self._control.run(_requests.tick(self._core, count))

    def start_episode(self, task: str) -> bool:
        """Marks a start in recordings. Returns whether `awp-edge record` is running."""
        return self._control.run(_requests.mark_episode(self._core, task=task))

    def end_episode(self, outcome: _requests.Outcome = "success") -> bool:
        """Marks the end. An episode that outlives its session ends as "interrupted"."""
        return self._control.run(_requests.mark_episode(self._core, outcome=outcome))

    def call(self, method: str, params: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Sends any other request, such as world.reset. It is not repeated if the connection is lost."""
        return self._control.run(_requests.call(self._core, method, plain(params)))

    def close(self) -> None:
        """Stops, and releases the robot. In a forked child it does nothing."""
        if not self._control.inherited:
            self._control.run(self._core.close(), finish=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(url: str | None = None, **options: Unpack[Keywords]) -> Session:
    """Opens a session. With no arguments it binds the first arm of the instance on this machine."""
    core = Core(Options(url, **options))
    return core.control.run(Session._open(core), undo=core.abandon)
