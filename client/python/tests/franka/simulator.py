"""franky-sim, which records each position that it is sent and has a reflex on SIGUSR1. By itself it does neither."""

import signal
import struct
import sys

from franky_sim import FrankaRobotServer, SimulationServer, simulation_server
from franky_sim import franka_robot_protocol as protocol
from franky_sim.mujoco_simulator import MujocoSimulator

CARTESIAN_REFLEX = tuple(i == 7 for i in range(41))


class Server(FrankaRobotServer):
    in_reflex = False

    def _handle_udp_command(self, data):
        if self.current_motion_id:
            record.write(struct.pack("8d", self.current_motion_id, *protocol.UDPCommand.from_bytes(data).q_c))
            super()._handle_udp_command(data)

    def reflex(self):
        self.in_reflex = True
        self.stop_motion(send_preemption_signal=False)
        protocol.BaseCommand.send_response(
            self._tcp_socket, protocol.RobotCommand.kMove, self.current_motion_id, protocol.MoveStatus.kReflexAborted
        )
        self.reset_current_motion_id()

    @property
    def robot_state(self):
        state = super().robot_state
        if self.in_reflex:
            return state.replace(robot_mode=protocol.RobotMode.kReflex, reflex_reason=CARTESIAN_REFLEX)
        return state


def recover(command, server):
    server.in_reflex = False
    command.reply(protocol.AutomaticErrorRecoveryStatus.kSuccess)


simulation_server.FrankaRobotServer, protocol.AutomaticErrorRecoveryCommand.handle = Server, recover
signals = []
signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))
with open(sys.argv[1], "wb", 0) as record, MujocoSimulator() as simulator:
    simulator.add_robot()
    with SimulationServer(simulator, ["127.0.0.1"]) as server:
        print("ready", flush=True)
        while True:
            if signals and signals.pop():
                server.robot_servers[0].reflex()
            server.run_once()
