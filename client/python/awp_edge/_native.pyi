from collections import deque
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

class Error(Exception):
    """The base of this package's errors."""

class Frame:
    """An observation. Its arrays are read-only, and never change while they live."""

    @property
    def seq(self) -> int: ...
    @property
    def ts_mono_ns(self) -> int:
        """When it was captured, on the session clock."""
    @property
    def ts_send_ns(self) -> int | None: ...
    @property
    def age_s(self) -> float:
        """The time from its capture until now."""
    @property
    def tick(self) -> int | None: ...
    @property
    def resync(self) -> bool:
        """Whether the channel starts afresh with it."""
    @property
    def lent(self) -> bool:
        """Whether it came as a view of the world's own buffer."""
    @property
    def data(self) -> NDArray[np.uint8]:
        """The payload."""
    def json(self) -> Any: ...
    @property
    def _header(self) -> tuple[int, int, int, int, int, int]: ...

class Image(Frame):
    @property
    def pixels(self) -> NDArray[np.uint8]:
        """Height by width by colours. To edit it through torch.from_numpy() ends the process: use tensor()."""
    def tensor(self) -> Any:
        """A copy of the pixels as a torch.Tensor, which may be edited."""

class Sample(Frame):
    @property
    def array(self) -> NDArray[Any]:
        """With the sensor's dtype and shape."""
    def tensor(self) -> Any:
        """A copy of the array as a torch.Tensor, which may be edited."""

class JointState(Frame):
    """One tick of an arm's servo. A prismatic joint is in metres."""

    @property
    def names(self) -> tuple[str, ...]: ...
    @property
    def q_rad(self) -> NDArray[np.float64]: ...
    @property
    def dq_radps(self) -> NDArray[np.float64]: ...
    @property
    def requested_rad(self) -> NDArray[np.float64]:
        """What the action asked for."""
    @property
    def applied_rad(self) -> NDArray[np.float64]:
        """What the driver was told, after the limits."""
    @property
    def tool_position_m(self) -> NDArray[np.float64]: ...
    @property
    def tool_orientation_xyzw(self) -> NDArray[np.float64]: ...
    @property
    def setpoint_seq(self) -> int:
        """That of the last setpoint that the servo took; see Servo.seq."""
    @property
    def e_stopped(self) -> bool: ...
    @property
    def faulted(self) -> bool: ...
    @property
    def active(self) -> bool:
        """Whether an action may move the arm."""
    @property
    def moving(self) -> bool: ...
    @property
    def clamped(self) -> bool:
        """Whether a limit altered this tick's request."""
    @property
    def damped(self) -> bool:
        """Whether the joints only resist motion, after a stop by damping."""
    @property
    def effort(self) -> NDArray[np.float64] | None:
        """Measured, in N m or N. Like the next two, it is None on a `joints` channel."""
    @property
    def lag_s(self) -> float | None:
        """By how much what is applied trails the request."""
    @property
    def limits(self) -> NDArray[np.uint8] | None:
        """The Limit that holds each joint back."""

class Pulse:
    offset_ns: int
    basis_ns: int
    seen: bool
    lockstep: bool

class Topic:
    """One end of a channel in shared memory. The descriptors stay the caller's."""

    def __init__(
        self,
        topic: int,
        port: int,
        doorbell: int,
        *,
        writes: bool = False,
        origin_ns: int = 0,
        seq_offset: int = 0,
        first_seq: int = 0,
    ) -> None: ...
    @property
    def doorbell(self) -> int: ...
    def arm(self) -> bool:
        """Asks for a ring of the doorbell, and says whether to wait for it."""
    def end(self) -> None:
        """Wakes the reader for good, and moves the frames that it still holds into private memory."""
    def publish(self, seq: int, ts_mono_ns: int, payload: bytes, /) -> bool:
        """Is false if the ring is full or the channel has ended."""

_F_co = TypeVar("_F_co", bound=Frame, covariant=True)

class Receiver(Generic[_F_co]):
    spin_s: float
    """How long read() spins before it sleeps. Spinning answers sooner and costs a core."""
    timed: bool
    """Whether read(), in place of that, sleeps until just before a periodic channel's next frame and then spins."""
    _topic: Topic | None
    _frames: int
    _gaps: int
    _newest: _F_co | None
    """Once it is assigned, and until it is deleted, the last frame that any reader took."""
    def __init__(
        self, pulse: Pulse, kind: type[_F_co], names: tuple[str, ...], shape: tuple[int, int, int], /
    ) -> None: ...
    @property
    def copies(self) -> int:
        """How many frames came as copies because the policy held too many."""
    def read(self, timeout: float | None = None) -> _F_co:
        """Waits for an unread frame: the newest of a latest-wins channel, the next of a reliable one."""
    def poll(self) -> _F_co | None:
        """Is read() without the wait."""
    def _shape_like(self, model: NDArray[Any], /) -> None:
        """Gives each Sample the dtype and shape of model."""
    def _make(
        self, seq: int, ts_mono_ns: int, ts_send_ns: int, tick: int, flags: int, fields: int, payload: Any, /
    ) -> _F_co:
        """Makes a frame of its kind over bytes or an array, which does not count as read."""
    def _take_from(self, queue: deque[Any], /) -> _F_co | None:
        """Pops until it has a frame or a topic, or raises an exception that it finds there."""

class Sender:
    seq: int
    """That of the last setpoint sent."""
    _topic: Topic | None
    def __init__(self, pulse: Pulse, names: tuple[str, ...], /) -> None: ...
    def send(
        self,
        vector: ArrayLike,
        /,
        velocity: ArrayLike | None = None,
        stiffness: ArrayLike | None = None,
        damping: ArrayLike | None = None,
        effort: ArrayLike | None = None,
    ) -> None:
        """Sends a setpoint without waiting. After the action, the error says why.

        A position may have a velocity, which only `track` uses. In an impedance, a scalar is for all joints.
        """

class LinkController:
    def __init__(self, name: str, joint_names: tuple[str, ...], takes: int, timeout_ns: int, /) -> None: ...
    @property
    def why(self) -> str: ...
    def exchange(
        self,
        position: ArrayLike,
        velocity: ArrayLike,
        effort: ArrayLike | None,
        fault: str | None,
        wait_ns: int,
        full: bool,
        /,
    ) -> tuple[Any, ...] | None: ...
    def take_reset(self) -> bool: ...
    def close(self) -> None: ...

class LinkCamera:
    def __init__(self, name: str, timeout_ns: int, /) -> None: ...
    @property
    def why(self) -> str: ...
    def borrow(self, wait_ns: int, /) -> NDArray[np.uint8] | None: ...
    def commit(self, size: int, captured_ns: int, /) -> None: ...
    def close(self) -> None: ...

class LinkSensor:
    def __init__(self, name: str, timeout_ns: int, /) -> None: ...
    @property
    def why(self) -> str: ...
    def write(self, array: NDArray[Any], dtype: str, captured_ns: int, /) -> bool: ...
    def close(self) -> None: ...
