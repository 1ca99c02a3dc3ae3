"""Gives LeRobot --robot.type=awp_edge: an SO-101 follower that awp-edge serves."""

from ._robot import AwpEdge, AwpEdgeConfig

__all__ = ["AwpEdge", "AwpEdgeConfig"]
