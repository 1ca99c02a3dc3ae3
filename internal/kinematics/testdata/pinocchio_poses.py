"""Print the poses of a URDF's links as Pinocchio computes them.

Standard input is a JSON list of joint positions by name. Standard output has,
for each of them, every link's position and the columns of its rotation.
"""

import json
import math
import sys

import pinocchio  # type: ignore[import-untyped, import-not-found, unused-ignore]


def main() -> None:
    model = pinocchio.buildModelFromUrdf(sys.argv[1], mimic=True)
    data = model.createData()
    answers = []
    for positions in json.load(sys.stdin):
        q = pinocchio.neutral(model)
        for name, position in positions.items():
            joint = model.joints[model.getJointId(name)]
            if joint.nq == 2:  # a continuous joint
                q[joint.idx_q : joint.idx_q + 2] = (
                    math.cos(position),
                    math.sin(position),
                )
            else:
                q[joint.idx_q] = position
        pinocchio.framesForwardKinematics(model, data, q)
        answers.append(
            {
                frame.name: {
                    "Position": pose.translation.tolist(),
                    "Rotation": pose.rotation.T.tolist(),
                }
                for frame, pose in zip(model.frames, data.oMf, strict=True)
                if frame.type == pinocchio.FrameType.BODY
            }
        )
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
