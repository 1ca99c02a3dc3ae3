import importlib.metadata
import subprocess
import sys
import tomllib
import xml.etree.ElementTree as xml
from pathlib import Path

import numpy as np
import pytest
import trimesh

ROBOTS = importlib.metadata.distribution("example-robot-data").locate_file(
    "cmeel.prefix/share/example-robot-data/robots"
)
KEPT = Path(__file__).parents[3] / "internal/coal/testdata"
URDF = """<robot name="r"><link name="frame"/>
<link name="hand"><collision><origin xyz="0.1 0 0" rpy="0 1.5707963268 0"/>
<geometry><mesh filename="package://parts/hand.stl" scale="{scale} {scale} {scale}"/></geometry></collision>
</link></robot>
"""


def outside(points, shapes):
    """How far each point is from each capsule."""
    gaps = []
    for shape in shapes:
        start = np.array(shape["capsule_from_m"])
        axis = shape["capsule_to_m"] - start
        foot = start + np.clip((points - start) @ axis / max(axis @ axis, 1e-18), 0, 1)[..., None] * axis
        gaps.append(np.linalg.norm(points - foot, axis=-1) - shape["radius_m"])
    return np.array(gaps)


def prove(triangles, shapes):
    """Halves each triangle until one capsule, which is convex, holds all three corners."""
    for _ in range(30):
        gaps = outside(triangles, shapes)
        assert gaps.min(0).max() <= 0
        a, b, c = triangles[gaps.max(2).min(0) > 0].swapaxes(0, 1)
        if len(a) == 0:
            return
        triangles = np.concatenate([np.stack([(a + b) / 2, *edge], 1) for edge in [(c, a), (b, c)]])[:, [1, 2, 0]]
    pytest.fail(f"{len(triangles)} triangles are left")


def fit(folder, *flags, scale=0.001):
    (folder / "r.urdf").write_text(URDF.format(scale=scale))
    command = [sys.executable, "-m", "awp_edge.shapes", "r.urdf", "shapes.toml", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture
def hand(tmp_path):
    mesh = trimesh.load_mesh(ROBOTS / "panda_description/meshes/collision/hand.stl")
    (tmp_path / "src/parts").mkdir(parents=True)
    mesh.copy().apply_scale(1000).export(tmp_path / "src/parts/hand.stl")
    return mesh.triangles[..., [2, 1, 0]] * [1, 1, -1] + [0.1, 0, 0]


def test_the_capsules_hold_every_triangle_and_little_else(tmp_path, hand):
    result = fit(tmp_path, "--packages", "src")
    assert result.returncode == 0 and "frame: no <collision>" in result.stderr
    shapes = tomllib.loads((tmp_path / "shapes.toml").read_text())["shape"]
    prove(hand, shapes)
    ways = trimesh.creation.icosphere().vertices.T
    reach = [np.maximum(s["capsule_from_m"] @ ways, s["capsule_to_m"] @ ways) + s["radius_m"] for s in shapes]
    assert (np.max(reach, 0) - (hand @ ways).max((0, 1))).max() < 0.013
    assert len(shapes) < 12


def test_a_mistake_is_named_and_loses_nothing(tmp_path, hand):
    assert "link hand: there is no mesh package://parts/hand.stl" in fit(tmp_path).stderr
    assert "check the <mesh> scale" in fit(tmp_path, "--packages", "src", scale=1).stderr
    (tmp_path / "src/parts/hand.stl").write_text("version https://git-lfs")
    assert "hand.stl has no triangles" in fit(tmp_path, "--packages", "src").stderr
    assert not (tmp_path / "shapes.toml").exists()
    (tmp_path / "shapes.toml").write_text("# mine")
    assert fit(tmp_path).returncode != 0 and (tmp_path / "shapes.toml").read_text() == "# mine"


@pytest.mark.parametrize(
    "robot, urdf", [("panda", "panda_description/urdf/panda"), ("ur5", "ur_description/urdf/ur5_robot")]
)
def test_the_shapes_that_other_tests_use_hold_their_meshes(robot, urdf):
    shapes = tomllib.loads((KEPT / f"{robot}.toml").read_text())["shape"]
    links = xml.parse(ROBOTS / f"{urdf}.urdf").findall("link/collision/geometry/mesh/../../..")
    assert len(links) >= 7
    for link in links:
        mesh = trimesh.load_mesh(ROBOTS / link.find("collision/geometry/mesh").get("filename").split("/robots/")[1])
        prove(mesh.triangles, [shape for shape in shapes if shape["link"] == link.get("name")])
