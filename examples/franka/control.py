"""Runs libfranka's 1 kHz loop as the controller of robot.toml's arm. The manual is docs/franka.md."""

import argparse
import gc
import signal
import sys
import time

import pylibfranka as franka
from follower import Follower

from awp_edge.link import Controller

NAMES = [f"fr3_joint{number}" for number in range(1, 8)]
ANSWER_WAIT_S = 0.0002  # of the robot's cycle, which also holds the network's round trip
OVERDUE_CYCLES = 5
RECOVERY_PAUSE_S = 1.0

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("address", help="the robot's, or franky-sim's")
parser.add_argument("--link", default="/awp-edge.fr3")
parser.add_argument("--timeout", type=float, default=0.1, help="seconds of silence that break the link")
parser.add_argument("--no-realtime", action="store_true", help="run without a real-time kernel, for a simulator")
args = parser.parse_args()
leaving = False


def leave(*_: object) -> None:
    global leaving
    leaving = True


def control(robot: franka.Robot, link: Controller) -> None:
    """Each of the robot's cycles is a tick of the servo. It returns at rest, after a signal."""
    motion = robot.start_joint_position_control(franka.ControllerMode.JointImpedance)
    state, _ = motion.readOnce()
    follower, last_ns, repeats = Follower(state.q_d), 0, 0
    while not (leaving and follower.at_rest):
        fault = "the controller is shutting down" if leaving else None
        command = link.exchange_full(state.q, state.dq, state.tau_J, fault=fault, wait=ANSWER_WAIT_S)
        if command:
            last_ns, repeats = command.time_ns, repeats + 1 if command.time_ns == last_ns else 0
        if command and repeats < OVERDUE_CYCLES:
            motion.writeOnce(franka.JointPositions(follower.follow(command.position, command.velocity)))
        else:
            motion.writeOnce(franka.JointPositions(follower.brake()))
        state, _ = motion.readOnce()
        follower.observe(state.q_d, state.dq_d, state.ddq_d)
    last = franka.JointPositions(follower.brake())
    last.motion_finished = True
    motion.writeOnce(last)


def report(robot: franka.Robot, link: Controller, fault: str) -> None:
    """The fault engages the e-stop, which outlasts the robot's recovery: only an operator releases it."""
    print(fault, flush=True)
    until = time.monotonic() + RECOVERY_PAUSE_S
    while time.monotonic() < until and not leaving:
        state = robot.read_once()
        link.exchange_full(state.q, state.dq, state.tau_J, fault=fault)


def main() -> None:
    realtime = franka.RealtimeConfig.kIgnore if args.no_realtime else franka.RealtimeConfig.kEnforce
    robot, fault = franka.Robot(args.address, realtime), ""
    signal.signal(signal.SIGINT, leave)
    signal.signal(signal.SIGTERM, leave)
    gc.freeze()  # so that no collection takes a cycle
    with Controller(args.link, NAMES, timeout=args.timeout) as link:
        while not leaving:
            try:
                if fault:
                    robot.automatic_error_recovery()
                print("holding until `awp-edge estop --release`", flush=True)
                control(robot, link)
                return
            except (franka.ControlException, franka.CommandException) as error:
                fault = str(error).splitlines()[0].removeprefix("libfranka: ").removeprefix("Move command aborted: ")
            report(robot, link, fault)  # outside the handler, whose traceback keeps the motion open


try:
    main()
except (franka.NetworkException, franka.RealtimeException) as error:
    sys.exit(str(error))
