"""Serves a MuJoCo model through awp-edge. It needs the extra `awp-edge[mujoco]`; the manual is docs/mujoco.md."""

from ._serve import serve

__all__ = ["serve"]
