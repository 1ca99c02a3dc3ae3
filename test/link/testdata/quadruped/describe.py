"""Writes a small quadruped into a folder: legs.urdf for awp-edge, and scene.xml for MuJoCo."""

import sys
from pathlib import Path

LEGS = {"front_left": (0.2, 0.12), "front_right": (0.2, -0.12), "rear_left": (-0.2, 0.12), "rear_right": (-0.2, -0.12)}
BONE_M = 0.15

urdf = bodies = motors = ""
for leg, (x, y) in LEGS.items():
    for joint, parent, origin in (
        (f"{leg}_hip", "trunk", f"{x} {y} 0"),
        (f"{leg}_knee", f"{leg}_hip", f"0 0 -{BONE_M}"),
    ):
        urdf += f"""<link name="{joint}"/><joint name="{joint}" type="revolute">
            <parent link="{parent}"/><child link="{joint}"/><origin xyz="{origin}"/><axis xyz="0 1 0"/>
            <limit lower="-2.8" upper="2.8" effort="20" velocity="37"/></joint>"""
        bodies += f"""<body pos="{origin}"><joint name="{joint}" axis="0 1 0" range="-2.8 2.8" armature="0.02"/>
            <geom type="capsule" fromto="0 0 0 0 0 -{BONE_M}" size="0.015" mass="0.2"/>"""
        motors += f'<motor joint="{joint}"/>'
    bodies += "</body></body>"

folder = Path(sys.argv[1])
(folder / "legs.urdf").write_text(f"""<robot name="quadruped"><link name="world"/><link name="trunk"/>
    <joint name="free" type="floating"><parent link="world"/><child link="trunk"/></joint>{urdf}</robot>""")
(folder / "scene.xml").write_text(f"""<mujoco><compiler angle="radian"/><worldbody><geom type="plane" size="0 0 1"/>
    <body pos="0 0 {2 * BONE_M + 0.015}"><freejoint/><geom type="box" size="0.22 0.1 0.03" mass="5"/>{bodies}</body>
    </worldbody><actuator>{motors}</actuator></mujoco>""")
