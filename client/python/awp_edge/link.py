"""Be an arm's controller, a camera or a sensor, for awp-edge's `link` drivers. The manual is docs/link.md."""

from __future__ import annotations

import enum
import functools
import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native

if TYPE_CHECKING:  # this module also runs on Python 3.10
    from typing import Self

__all__ = ["Camera", "Command", "Controller", "FullCommand", "Kind", "Sensor"]

_SIMULATION = 256
_SLICE_S = 0.1  # of a wait, so that Ctrl-C is obeyed whichever thread got the signal


class Command(NamedTuple):
    """One limited setpoint, in radians or metres."""

    position: NDArray[np.float64]
    velocity: NDArray[np.float64]
    e_stopped: bool
    """While it is set, position still brakes, then holds."""
    time_ns: int
    """Of the servo's tick, on the clock of time.monotonic_ns(). A command is repeated until the next one comes."""


class Kind(enum.IntEnum):
    """A kind of command."""

    POSITION = 1
    """Go to position. Velocity is for feed-forward."""
    IMPEDANCE = 2
    """Exert stiffness * (position - measured) + damping * (velocity - measured) + effort."""
    VELOCITY = 4
    """Move at velocity."""


class FullCommand(NamedTuple):
    """One limited setpoint, with a Kind for each joint. What a joint's kind does not use is zero."""

    kind: NDArray[np.int64]
    position: NDArray[np.float64]
    velocity: NDArray[np.float64]
    stiffness: NDArray[np.float64]
    damping: NDArray[np.float64]
    effort: NDArray[np.float64]
    in_command: bool
    """A policy's action may move a joint."""
    e_stopped: bool
    time_ns: int


class Controller:
    """An arm's controller. It opens whether or not awp-edge runs, and outlives a restart of it."""

    def __init__(
        self,
        name: str,
        joint_names: Sequence[str],
        *,
        timeout: float = 0.05,
        takes: Sequence[str] = ("position",),
        simulated: bool = False,
    ) -> None:
        """The joints are those of `awp-edge check`, in its order. Timeout is the silence that breaks the link.

        Takes lists the kinds of command that you obey: "position", "impedance" or "velocity".
        Simulated confirms the option of that name: you move nothing real, and call take_reset().
        """
        kinds = {kind.name.lower(): kind for kind in Kind}
        if not takes or not set(takes) <= kinds.keys():
            raise ValueError(f"takes must list one or more of {list(kinds)}")
        self._takes = sum({kinds[kind] for kind in takes})
        declared = self._takes + _SIMULATION * simulated
        self._link = _native.LinkController(name, tuple(joint_names), declared, int(timeout * 1e9))

    def exchange(
        self, position: ArrayLike, velocity: ArrayLike, *, fault: str | None = None, wait: float = 0.0
    ) -> Command | None:
        """Reports the measured state, once in every cycle. None means brake and hold by yourself.

        A fault says why you cannot follow, and engages the e-stop. Wait is how many seconds, up to half the timeout,
        it may sleep for the command that answers this state. One that comes later is the next call's.
        """
        if self._takes != Kind.POSITION:
            raise TypeError("a controller that takes more than positions calls exchange_full()")
        command = self._link.exchange(position, velocity, None, fault, int(wait * 1e9), False)
        return None if command is None else Command(*command)

    def exchange_full(
        self,
        position: ArrayLike,
        velocity: ArrayLike,
        effort: ArrayLike | None = None,
        *,
        fault: str | None = None,
        wait: float = 0.0,
    ) -> FullCommand | None:
        """exchange() with measured effort, if you have it, and for every kind of command."""
        command = self._link.exchange(position, velocity, effort, fault, int(wait * 1e9), True)
        return None if command is None else FullCommand(*command)

    def take_reset(self) -> bool:
        """Call it before each exchange. True: world.reset asks you to be in your first state by that exchange."""
        return self._link.take_reset()

    @property
    def why(self) -> str:
        """Why exchange() last gave None."""
        return self._link.why

    def close(self) -> None:
        """Engages the e-stop at once."""
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Camera:
    """A camera that writes straight into the memory which policies read."""

    def __init__(self, name: str, *, timeout: float = 1.0) -> None:
        """Timeout is the silence after which awp-edge counts as gone."""
        self._link = _native.LinkCamera(name, int(timeout * 1e9))
        self._borrowed: NDArray[np.uint8] | None = None

    def borrow(self, timeout: float | None = None) -> NDArray[np.uint8] | None:
        """Waits for a free buffer: height x width x 3 for rgb8, flat for JPEG. It is yours until the next call."""
        self._give_up()
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            left = max(0.0, deadline - time.monotonic())
            self._borrowed = self._link.borrow(int(min(left, _SLICE_S) * 1e9))
            if self._borrowed is not None or left == 0:
                return self._borrowed

    def commit(self, size: int | None = None, *, captured_ns: int | None = None) -> None:
        """Publishes the borrowed buffer, or a JPEG's first `size` bytes. The time is from time.monotonic_ns()."""
        if self._borrowed is None:
            raise _native.Error("no buffer is borrowed")
        if size is None and self._borrowed.ndim == 1:
            raise ValueError("a JPEG needs its size")
        self._link.commit(
            self._borrowed.size if size is None else size, time.monotonic_ns() if captured_ns is None else captured_ns
        )
        self._give_up()

    def _give_up(self) -> None:
        if self._borrowed is not None:
            self._borrowed.flags.writeable = False
            self._borrowed = None

    @property
    def why(self) -> str:
        """Why borrow() last gave None."""
        return self._link.why

    def close(self) -> None:
        self._link.close()
        self._give_up()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


_spell = functools.cache(str)  # NumPy takes microseconds to name a dtype


class Sensor:
    """A sensor of any array. It opens whether or not awp-edge runs, and outlives a restart of it."""

    def __init__(self, name: str, *, timeout: float = 1.0) -> None:
        """Timeout is the silence after which awp-edge counts as gone."""
        self._link = _native.LinkSensor(name, int(timeout * 1e9))

    def write(self, array: ArrayLike, *, captured_ns: int | None = None) -> bool:
        """Publishes a copy without waiting, or is false while awp-edge is away. The time is from time.monotonic_ns().

        It raises ValueError for another dtype or shape than the configured one.
        """
        array = np.asarray(array, order="C")
        return self._link.write(array, _spell(array.dtype), time.monotonic_ns() if captured_ns is None else captured_ns)

    @property
    def why(self) -> str:
        """Why write() last gave False."""
        return self._link.why

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
