"""A Franka Panda on a table with a cube, in MuJoCo, as the controller of a link. Usage: simulate.py LINK WRIST RATE_HZ

It prints the path of the URDF, and then a line of JSON for each command. Its time is that of the commands.
WRIST is the link of a sensor of force and torque, between the arm and the hand.
"""

import contextlib
import importlib.metadata
import json
import os
import sys
import time
import xml.etree.ElementTree as xml

import mujoco
import numpy as np

from awp_edge.link import Controller, Sensor

SHARE = importlib.metadata.distribution("example-robot-data").locate_file("cmeel.prefix/share")
URDF = SHARE / "example-robot-data/robots/panda_description/urdf/panda.urdf"
ARM = [f"panda_joint{i}" for i in range(1, 8)]
FINGERS = ["panda_finger_joint1", "panda_finger_joint2"]

# Of each of ARM and FINGERS. The hand points down, and is open.
HOME = np.array([0, 0, 0, -2.2, 0, 2.2, np.pi / 4, 0.04, 0.04])
STIFFNESS = np.array([3000, 3000, 3000, 3000, 1500, 1500, 1500, 1000, 1000])
DAMPING = STIFFNESS / 15
EFFORT = np.array([87, 87, 87, 87, 12, 12, 12, 70, 70])
CUBE_AT_M, CUBE_HALF_M, CUBE_KG = [0.5, 0], 0.02, 0.1


def build():
    robot = xml.parse(URDF).getroot()
    for mesh in robot.iter("mesh"):
        mesh.set("filename", mesh.get("filename").replace("package:/", str(SHARE)))
    options = {"discardvisual": "true", "strippath": "false", "fusestatic": "false"}
    xml.SubElement(xml.SubElement(robot, "mujoco"), "compiler", options)
    spec = mujoco.MjSpec.from_string(xml.tostring(robot, encoding="unicode"))
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.cone, spec.option.noslip_iterations = mujoco.mjtCone.mjCONE_ELLIPTIC, 3  # a held cube does not creep
    for geom in spec.geoms:
        geom.conaffinity = 0  # the robot touches the scene, and not itself
    for body in spec.bodies:
        body.gravcomp = 1
    for name, stiffness, damping, effort in zip(ARM + FINGERS, STIFFNESS, DAMPING, EFFORT, strict=True):
        spec.joint(name).armature = 0.1
        motor = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=[-effort, effort])
        motor.set_to_position(kp=stiffness, kv=damping)
    spec.body("panda_hand").add_site(name="wrist")
    for kind in mujoco.mjtSensor.mjSENS_FORCE, mujoco.mjtSensor.mjSENS_TORQUE:
        spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="wrist")
    spec.worldbody.add_geom(name="table", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[1, 1, 0.01], pos=[0, 0, 0])
    spec.add_exclude(bodyname1="world", bodyname2="panda_link0")
    cube = spec.worldbody.add_body(name="cube", pos=[*CUBE_AT_M, CUBE_HALF_M])
    cube.add_freejoint()
    cube.add_geom(name="cube", type=mujoco.mjtGeom.mjGEOM_BOX, size=[CUBE_HALF_M] * 3, mass=CUBE_KG)
    for geom in spec.geoms:
        geom.solref = [0.005, 1]
    return spec.compile()


def sample(model, data):
    forces, wrench = {"cube": 0.0, "table": 0.0}, np.zeros(6)
    for i, contact in enumerate(data.contact):
        scene = [name for geom in contact.geom if (name := model.geom(geom).name) in forces]
        if len(scene) == 1:
            mujoco.mj_contactForce(model, data, i, wrench)
            forces[scene[0]] += wrench[0]
    tool, cube = data.body("panda_hand_tcp").xpos.tolist(), data.body("cube").xpos.tolist()
    return {"Tool": tool, "Cube": cube, "OnCubeN": forces["cube"], "OnTableN": forces["table"]}


def main(name, wrist_name, rate_hz):
    model = build()
    model.opt.timestep = period = 1 / rate_hz
    data = mujoco.MjData(model)
    data.qpos[: len(HOME)] = data.ctrl = goal = HOME
    joints, last_ns = slice(len(ARM) + 1), None
    with contextlib.suppress(PermissionError):  # a controller that waits for a CPU looks like a blocked arm
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    print(json.dumps(str(URDF)), flush=True)
    with Controller(name, ARM + FINGERS[:1], timeout=60) as link, Sensor(wrist_name, timeout=60) as wrist:
        while True:
            command = link.exchange(data.qpos[joints], data.qvel[joints])
            if command is None or command.time_ns == last_ns:
                time.sleep(period / 2)
                continue
            target, velocity = (np.append(x, x[-1]) for x in (command.position, command.velocity))
            steps = 1 if last_ns is None else max(1, round((command.time_ns - last_ns) / 1e9 / period))
            last_ns = command.time_ns
            # Missed periods are spread along the way. Damping that a stalled servo's velocity fed would overshoot.
            velocity = velocity if steps == 1 else (target - goal) / (steps * period)
            for left in range(steps, 0, -1):
                goal = goal + (target - goal) / left
                data.ctrl = goal + DAMPING * velocity / STIFFNESS
                mujoco.mj_step(model, data)
            wrist.write(data.sensordata)
            print(json.dumps(sample(model, data)), flush=True)


main(sys.argv[1], sys.argv[2], float(sys.argv[3]))
