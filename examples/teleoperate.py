"""Drives an arm's tool from the keyboard, and marks episodes for `awp-edge record`.

w s: along x    a d: along y    r f: along z    o c: open, close the gripper
Enter: start an episode, or end it as a success    x: discard it    q: quit
"""

import argparse
import os
import select
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

import awp_edge

SPEED_MPS = 0.1
STEP_S = 0.01  # shorter than a keyboard's repeat, so that no keys pile up
HOLD_S = 0.15  # a terminal does not report that a key is let go
DIRECTIONS = {"w": (1, 0, 0), "s": (-1, 0, 0), "a": (0, 1, 0), "d": (0, -1, 0), "r": (0, 0, 1), "f": (0, 0, -1)}
OPENINGS = {"o": 1, "c": 0}


def keys() -> Iterator[str | None]:
    """Gives a key or None in every step, until q or the end of the input."""
    while True:
        time.sleep(STEP_S)
        key = os.read(0, 1).decode("latin-1") if select.select([0], [], [], 0)[0] else None
        if key in ("q", ""):
            return
        yield key


def drive(robot: awp_edge.Session, task: str, has_gripper: bool) -> None:
    arm, twist, pressed_s, in_episode = robot.arm(), np.zeros(6), 0.0, False
    with arm.servo(control="twist") as servo:
        for key in keys():
            arm.poll()  # a fresh basis for the gripper's action
            if key in DIRECTIONS:
                twist[:3], pressed_s = SPEED_MPS * np.array(DIRECTIONS[key]), time.monotonic()
            elif key in OPENINGS and has_gripper:
                robot.submit("gripper_set", {"opening": OPENINGS[key]})
            elif key == "\n" and not in_episode:
                in_episode = True
                print("recording an episode" if robot.start_episode(task) else "`awp-edge record` is not running")
            elif key in ("\n", "x") and in_episode:
                in_episode = False
                recorded = robot.end_episode("discard" if key == "x" else "success")
                print("kept" if recorded and key != "x" else "not kept")
            servo.send(twist * (time.monotonic() - pressed_s < HOLD_S))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", help="what each episode shows, in words")
    parser.add_argument("--arm", default="arm_01")
    parser.add_argument("--gripper", help="such as gripper_01")
    args = parser.parse_args()
    with ExitStack() as stack:
        robot = stack.enter_context(awp_edge.connect(embodiments=list(filter(None, [args.arm, args.gripper]))))
        if sys.stdin.isatty():
            stack.callback(termios.tcsetattr, 0, termios.TCSAFLUSH, termios.tcgetattr(0))
            tty.setcbreak(0)
        print(__doc__)
        drive(robot, args.task, bool(args.gripper))


if __name__ == "__main__":
    main()
