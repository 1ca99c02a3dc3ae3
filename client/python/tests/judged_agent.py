"""An ordinary policy, which knows nothing of the conformance suite's episodes."""

import awp_edge

with awp_edge.connect(subscribe=["proprio", "arm_state"]) as robot:
    robot.channel("proprio").read(5)
    pose = {"frame": "base", "p_m": [0.3, 0.2, 0.5], "q": [0, 0, 0, 1]}
    move = robot.submit("move_to_pose", {"pose": pose}, valid_for_s=2)
    while robot.manifest["time_models"][0] == "lockstep" and not move.done:
        robot.tick()
    move.wait(5)
