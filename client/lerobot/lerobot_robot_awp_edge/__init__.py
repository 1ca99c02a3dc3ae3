"""Gives LeRobot --robot.type=awp_edge: any robot that awp-edge serves."""

from ._robot import AwpEdge, AwpEdgeConfig

__all__ = ["AwpEdge", "AwpEdgeConfig"]
