"""Covers a surface with a few capsules that stand out from it by little."""

from dataclasses import dataclass

import numpy as np
import trimesh
from numpy.typing import NDArray
from scipy import ndimage

Floats = NDArray[np.float64]

DIGITS = 4  # of a length in metres
_MAX_VOXELS = 20_000_000
_POPULATION, _GENERATIONS, _SAMPLE = 48, 28, 250


@dataclass(frozen=True)
class Capsule:
    ends: Floats  # 2 x 3
    radius: float

    def holds(self, triangles: Floats) -> NDArray[np.bool_]:
        """A capsule is convex, so it holds all of a triangle if it holds the corners."""
        held: NDArray[np.bool_] = _reach(self.ends[None], triangles)[0] <= self.radius
        return held


def _reach(ends: Floats, triangles: Floats) -> Floats:
    """For each segment and each triangle, the distance of the furthest corner."""
    points = triangles.transpose(2, 1, 0).reshape(3, -1)
    start, axis = ends[:, 0], ends[:, 1] - ends[:, 0]
    length2 = (axis * axis).sum(1)[:, None] + 1e-18
    along = axis @ points - (axis * start).sum(1)[:, None]
    share = np.clip(along / length2, 0, 1)
    square = (points * points).sum(0) - 2 * start @ points + (start * start).sum(1)[:, None]
    square -= share * (2 * along - share * length2)
    reach: Floats = np.sqrt(square.reshape(len(ends), 3, -1).max(1).clip(0))
    return reach


class _Room:
    """How large a sphere may be at each place, if it is to stay within the tolerance of the solid."""

    def __init__(self, triangles: Floats, tolerance: float) -> None:
        self.pitch = tolerance / 4
        self.low = triangles.min((0, 1)) - 1.5 * tolerance
        size = np.ceil((triangles.max((0, 1)) + 1.5 * tolerance - self.low) / self.pitch) + 1
        shell = np.zeros(size.astype(int), bool)
        for a in range(7):  # closely enough that the shell does not leak
            for b in range(7 - a):
                points = np.array([a, b, 6 - a - b]) @ triangles / 6
                shell[tuple(np.rint((points - self.low) / self.pitch).astype(int).T)] = True
        outside = ndimage.distance_transform_edt(~ndimage.binary_fill_holes(shell), self.pitch)
        self.radii = ndimage.distance_transform_edt(outside <= tolerance - self.pitch / 2, self.pitch) - self.pitch / 2

    def along(self, ends: Floats) -> Floats:
        points = ends[:, :1] + np.linspace(0, 1, 24)[:, None] * (ends[:, 1:] - ends[:, :1])
        radii: Floats = ndimage.map_coordinates(self.radii, ((points - self.low) / self.pitch).T, order=1).min(0)
        return radii


def _search(room: _Room, triangles: Floats, start: Capsule | None, random: np.random.Generator) -> Capsule:
    """Evolves a capsule that holds many of the triangles."""
    sample = triangles[random.permutation(len(triangles))[:_SAMPLE]]
    centres = sample.mean(1)
    ends = centres[random.integers(len(sample), size=(_POPULATION, 2))]
    ends[::2, 1] = ends[::2, 0]  # these are sure to hold one
    if start:
        ends[1] = start.ends
    best, most = Capsule(ends[0], 0), -1.0
    for spread in room.pitch * np.geomspace(10, 0.2, _GENERATIONS):
        ends = ends.round(DIGITS)
        radii = room.along(ends)
        short = _reach(ends, sample) - radii[:, None]
        # Near misses count a little, which gives the search a slope.
        scores = np.where(short <= 0, 1, 0.5 / (1 + (short / room.pitch) ** 2)).sum(1) * (short <= 0).any(1)
        order = np.argsort(-scores)
        if scores[order[0]] > most:
            best, most = Capsule(ends[order[0]], radii[order[0]]), scores[order[0]]
        ends = ends[np.resize(order[:4], _POPULATION)]
        ends[4:] += spread * random.normal(size=ends[4:].shape) * (random.random((_POPULATION - 4, 2, 1)) < 0.7)
    return best


def cover(triangles: Floats, tolerance: float, most: int) -> list[Capsule]:
    """Returns capsules such that each triangle, once cut into small ones, lies wholly in one of them."""
    extent = np.ptp(triangles, axis=(0, 1))
    if not np.prod(4 * extent / tolerance + 13) < _MAX_VOXELS:
        raise ValueError(f"it is {extent.max():.3g} m long: check the <mesh> scale, or raise --tolerance")
    corners = triangles.reshape(-1, 3)
    faces = np.arange(len(corners)).reshape(-1, 3)
    corners, faces = trimesh.remesh.subdivide_to_size(corners, faces, tolerance, 20)[:2]
    triangles = corners[faces]
    room, random = _Room(triangles, tolerance), np.random.default_rng(0)
    capsules: list[Capsule] = []
    held = np.zeros((0, len(triangles)), bool)
    while not held.any(0).all():
        if len(capsules) == most:
            raise ValueError(f"{most} capsules do not cover it: raise --tolerance")
        capsules.append(_search(room, triangles[~held.any(0)], None, random))
        held = np.vstack([held, capsules[-1].holds(triangles)])
        for i in range(len(capsules))[-8:]:  # each makes the most of what the others leave
            left = ~np.delete(held, i, 0).any(0)
            if left.any() and not held.any(0).all():
                moved = _search(room, triangles[left], capsules[i], random)
                if moved.holds(triangles[left]).sum() > held[i, left].sum():
                    capsules[i], held[i] = moved, moved.holds(triangles)
    return _tightened(capsules, triangles)


def _tightened(capsules: list[Capsule], triangles: Floats) -> list[Capsule]:
    """Shrinks each to the triangles that no other holds, and rounds its radius up."""
    held = np.array([capsule.holds(triangles) for capsule in capsules])
    kept = []
    for i, capsule in reversed(list(enumerate(capsules))):
        held[i] = False
        if (own := ~held.any(0)).any():
            radius = round(_reach(capsule.ends[None], triangles[own]).max() + 10**-DIGITS, DIGITS)
            kept.append(Capsule(capsule.ends, radius))
            held[i] = kept[-1].holds(triangles)
    if not held.any(0).all():
        raise AssertionError("a triangle is not covered")
    return kept[::-1]
