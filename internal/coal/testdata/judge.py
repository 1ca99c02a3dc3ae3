"""Measures a robot's real meshes with Coal. Usage: judge.py distance|contact SCENE, with float64 in and out."""

import itertools
import json
import sys
import tomllib
import xml.etree.ElementTree as xml
from pathlib import Path

import coal
import numpy as np
import pinocchio as pin

scene = json.loads(sys.argv[2])
config = tomllib.loads(scene["Config"])
urdf, checks = Path(config["arm"][0]["urdf"]), config["arm"][0]["collision"]
model = pin.buildModelFromUrdf(str(urdf))
bodies = pin.buildGeomFromUrdf(model, str(urdf), pin.COLLISION, package_dirs=[str(p) for p in urdf.parents])
names = [model.frames[body.parentFrame].name for body in bodies.geometryObjects]
links = len(names)


def solid(o):
    turn = np.eye(3)
    if "box_min_m" in o:
        low, high = np.array(o["box_min_m"], float), np.array(o["box_max_m"], float)
        return coal.Box(*(high - low)), turn, (low + high) / 2
    if "sphere_centre_m" in o:
        return coal.Sphere(o["radius_m"]), turn, np.array(o["sphere_centre_m"], float)
    up = np.array([0.0, 0, 1])
    if "plane_normal" in o:  # a slab, whose distance from a mesh Coal measures more surely
        turn = pin.Quaternion.FromTwoVectors(up, np.array(o["plane_normal"], float)).matrix()
        return coal.Box(6, 6, 2), turn, o["plane_point_m"] - turn @ up
    start, end = np.array(o["cylinder_from_m"], float), np.array(o["cylinder_to_m"], float)
    turn = pin.Quaternion.FromTwoVectors(up, end - start).matrix()
    return coal.Cylinder(o["radius_m"], np.linalg.norm(end - start)), turn, (start + end) / 2


for i, obstacle in enumerate(config.get("obstacle", [])):
    shape, turn, centre = solid(obstacle)
    names.append(obstacle.get("id", f"obstacle_{i + 1:02}"))
    bodies.addGeometryObject(pin.GeometryObject(names[-1], 0, 0, pin.SE3(turn, centre), shape))

for a, b in itertools.combinations(range(len(names)), 2):
    first, second = (bodies.geometryObjects[i].parentJoint for i in (a, b))
    neighbours = b < links and (model.parents[first] == second or model.parents[second] == first)
    if first != second and not neighbours:
        bodies.addCollisionPair(pin.CollisionPair(a, b))
if "srdf" in checks:
    pin.removeCollisionPairs(model, bodies, checks["srdf"])

leaders = {j.get("name"): j.find("mimic").get("joint") for j in xml.parse(urdf).iterfind("joint[mimic]")}
columns = [scene["Joints"].index(leaders.get(name, name)) for name in model.names[1:]]
poses = np.frombuffer(sys.stdin.buffer.read()).reshape(-1, len(scene["Joints"]))[:, columns]
data, state, answers = model.createData(), pin.GeometryData(bodies), np.zeros(len(poses))
for i, pose in enumerate(poses):
    repeated = i > 0 and np.array_equal(pose, poses[i - 1])
    answers[i] = answers[i - 1] if repeated else pin.computeCollisions(model, data, bodies, state, pose, True)
if sys.argv[1] == "distance":
    gaps = np.zeros((len(poses), len(bodies.collisionPairs)))
    for i in np.flatnonzero(answers == 0):
        pin.computeDistances(model, data, bodies, state, poses[i])
        gaps[i] = [result.min_distance for result in state.distanceResults]
    # Links that are built within 5 cm of each other would leave no pose clear, so only their contact counts.
    apart = gaps.max(0) >= 0.05
    answers = gaps[:, apart].min(1)
sys.stdout.buffer.write(answers.tobytes())
