"""The kinds of command: what a setpoint of each holds, and why one is refused."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Control = Literal["position", "velocity", "pose", "twist", "impedance"]
Vector = NDArray[np.float64]

POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
_TWIST = ("vx", "vy", "vz", "wx", "wy", "wz")
_IMPEDANCE = ("position", "velocity", "stiffness", "damping", "effort")
_UNIT_TOLERANCE = 0.02  # the servo's


def as_vector(value: ArrayLike, names: Sequence[str], what: str, broadcast: bool = False) -> Vector:
    """Returns one finite number for each name."""
    vector = np.asarray(value, float)
    if broadcast and vector.ndim == 0:
        vector = np.full(len(names), vector)
    if vector.shape != (len(names),):
        raise ValueError(f"the {what} is a flat list of {len(names)} numbers, for {names}; this has {vector.shape}")
    if not (finite := np.isfinite(vector)).all():
        raise ValueError(f"the {what} of {names[finite.argmin()]} is not finite")
    return vector


def check_unit(quaternion: Vector) -> None:
    if abs((length := math.hypot(*quaternion.tolist())) - 1) > _UNIT_TOLERANCE:
        raise ValueError(f"the quaternion has length {length:g}, but an orientation is a unit quaternion x, y, z, w")


def bounds(schema: dict[str, Any], key: str) -> Vector:
    """A limit of each joint."""
    listed = schema.get(key) or [None] * len(schema["joint_names"])
    return np.array([math.inf if bound is None else bound for bound in listed])


class Layout:
    """One embodiment's share of a setpoint."""

    def __init__(self, control: Control, schema: dict[str, Any], prefix: str) -> None:
        self.control = control
        names = {"pose": POSE, "twist": _TWIST}.get(control) or schema["joint_names"]
        self.names: tuple[str, ...] = tuple(prefix + name for name in names)
        self._most = {gain: bounds(schema, f"max_{gain}") for gain in ("stiffness", "damping")}

    @property
    def packed_names(self) -> tuple[str, ...]:
        return self.names * (len(_IMPEDANCE) if self.control == "impedance" else 1)

    def check(self, lists: list[Vector]) -> None:
        if self.control == "pose":
            check_unit(lists[0][3:])
        if self.control == "impedance":
            for (gain, most), values in zip(self._most.items(), lists[2:4], strict=True):
                if (outside := (values < 0) | (values > most)).any():
                    i = outside.argmax()
                    raise ValueError(f"the {gain} of {self.names[i]} is {values[i]:g}, outside 0 to {most[i]:g}")


class Setpoints:
    """Splits a setpoint among the embodiments that it is for, if all of it is good."""

    def __init__(self, layouts: list[Layout]) -> None:
        self.layouts = layouts
        self.names = tuple(name for layout in layouts for name in layout.names)
        self._controls = {layout.control for layout in layouts}
        ends = np.cumsum([len(layout.names) for layout in layouts]).tolist()
        self._slices = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    def split(self, vector: ArrayLike, velocity: ArrayLike | None, *spring: ArrayLike | None) -> list[list[Vector]]:
        """Gives each embodiment its lists. The spring is a stiffness, a damping and an effort."""
        if self._controls == {"impedance"}:
            stiffness, damping, effort = spring
            if stiffness is None or damping is None:
                raise TypeError("an impedance needs its stiffness and damping")
            rest = (0.0 if velocity is None else velocity, stiffness, damping, 0.0 if effort is None else effort)
            given = zip((vector, *rest), _IMPEDANCE, strict=True)
            lists = [as_vector(value, self.names, what, broadcast=True) for value, what in given]
        elif any(value is not None for value in spring):
            raise TypeError('stiffness, damping and effort are for servo(control="impedance")')
        elif velocity is None:
            lists = [as_vector(vector, self.names, "setpoint")]
        elif self._controls == {"position"}:
            lists = [as_vector(vector, self.names, "setpoint"), as_vector(velocity, self.names, "velocity")]
        else:
            raise TypeError("only a position or an impedance comes with a velocity")
        shares = [[values[share] for values in lists] for share in self._slices]
        for layout, share in zip(self.layouts, shares, strict=True):
            layout.check(share)
        return shares
