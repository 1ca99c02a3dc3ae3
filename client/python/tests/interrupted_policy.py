"""Policies that are interrupted: `interrupted_policy.py SCENARIO BINDING`. One that hangs exits with its stacks."""

import asyncio
import contextlib
import dis
import faulthandler
import functools
import random
import signal
import sys
import warnings

import awp_edge
from awp_edge import aio

HANG_S = 30


def at_each_point(act, files=("",)):
    """Yields functions, each of which makes a call with `act` at the first point that no earlier one has tried.

    The points are where CPython runs signal handlers: as a function begins, after a call, and at a jump back.
    """
    tried, idle_rounds, previous = set(), 0, {}

    def trace(frame, event, _):
        nonlocal idle_rounds
        if not any(part in frame.f_code.co_filename for part in files):
            return None
        frame.f_trace_opcodes, frame.f_trace_lines = True, False
        point, opcode = (frame.f_code, frame.f_lasti), dis.opname[frame.f_code.co_code[frame.f_lasti]]
        if event == "opcode":
            checks = previous.get(id(frame), "CALL").startswith("CALL") or "BACKWARD" in opcode
            previous[id(frame)] = opcode
            if checks and idle_rounds and point not in tried:
                tried.add(point)
                idle_rounds = 0
                act(frame)
        elif event == "call":
            previous.pop(id(frame), None)
        return trace

    def attempt(call):
        sys.settrace(trace)
        try:
            call()
        finally:
            sys.settrace(None)

    while idle_rounds < 3:  # which path a call takes depends on timing
        idle_rounds += 1
        faulthandler.dump_traceback_later(HANG_S, exit=True)
        yield attempt
    assert tried


def ctrl_c(*_):
    raise KeyboardInterrupt


class Policy:
    def __init__(self, binding):
        self.robot = awp_edge.connect(binding=binding)
        self.robot.channel("joints", rate_hz=250)  # which spares the machine
        self.arm = self.robot.arm()
        self.far = self.arm.read().q_rad + 0
        self.far[0] += 2

    def start_moving(self):
        move = self.robot.submit("move_joints", {"q_rad": self.far, "speed_scale": 0.001}, basis=False)
        while not self.arm.read().moving:
            pass
        return move

    def stop(self, *_):
        self.robot.stop()
        assert "no action is live" in self.robot.why()

    def expect_rest(self):
        while self.arm.read().active:
            pass

    def sweep(self, prepare):
        """Prepare starts a motion, and returns the call to interrupt."""
        for act in (ctrl_c, self.stop):
            for attempt in at_each_point(act):
                call = prepare()
                with contextlib.suppress(KeyboardInterrupt, TimeoutError, awp_edge.ActionFailed, awp_edge.Stopped):
                    attempt(call)
                self.stop()
                self.expect_rest()

    def reads(self):
        def read():
            self.arm.poll()
            self.arm.read()
            self.arm.read()

        def send():
            servo, held = self.arm.servo(), self.arm.read().q_rad
            return lambda: servo.send(held)

        if self.robot.binding != "shm":  # on which they run no bytecode
            self.sweep(send)
        self.sweep(lambda: self.start_moving() and read)

    def waits(self):
        self.sweep(lambda: functools.partial(self.start_moving().wait, 0.03))
        self.sweep(lambda: functools.partial(self.arm.follow, [self.arm.read().q_rad], 0.01))

    def stops(self):
        """Once the work is being handed to the control thread, an interrupt no longer costs the stop."""
        handed_over = []

        def interrupt(frame):
            while frame and frame.f_code.co_name not in ("post", "run_coroutine_threadsafe"):
                frame = frame.f_back
            handed_over.append(bool(frame))
            raise KeyboardInterrupt

        for attempt in at_each_point(interrupt):
            self.start_moving()
            with contextlib.suppress(KeyboardInterrupt):
                attempt(self.robot.stop)
            if not any(handed_over):
                self.stop()
            self.expect_rest()
        assert any(handed_over)

    def first_reads(self):
        """A channel's first read also takes up its shared memory."""
        camera = self.robot.camera()
        for round_, attempt in enumerate(at_each_point(ctrl_c)):
            self.robot.camera(rate_hz=30 - round_ % 2)  # which brings a new topic
            with contextlib.suppress(KeyboardInterrupt):
                attempt(camera.read)
            camera.read()

    def task_reads(self):
        joints, loop = aio.Channel(self.arm.joints), asyncio.new_event_loop()

        async def read_twice():
            await joints.read()
            await joints.read()

        self.start_moving()
        # asyncio's own loop does not survive an interrupt everywhere.
        for attempt in at_each_point(ctrl_c, files=("awp_edge/", "threading.py", "locks.py")):
            with contextlib.suppress(KeyboardInterrupt):
                attempt(lambda: loop.run_until_complete(read_twice()))
            asyncio.run(read_twice())
        self.stop()

    def signals(self):
        delays = random.Random(1)
        for handler in (ctrl_c, self.stop) * 10:
            faulthandler.dump_traceback_later(HANG_S, exit=True)
            signal.signal(signal.SIGALRM, handler)
            move = self.start_moving()
            try:
                signal.setitimer(signal.ITIMER_REAL, delays.uniform(0.001, 0.01))
                while not move.done:
                    self.arm.poll()
            except KeyboardInterrupt:
                self.stop()
            assert move.status["state"] == "cancelled"
            self.expect_rest()


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "coroutine .* was never awaited")
    swallowed = []
    sys.unraisablehook = swallowed.append
    getattr(Policy(sys.argv[2]), sys.argv[1])()
    assert not swallowed, swallowed
