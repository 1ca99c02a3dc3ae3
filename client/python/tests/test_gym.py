import time

import gymnasium
import numpy as np
import pytest
from conftest import PATIENCE_S
from gymnasium.utils.env_checker import check_env

import awp_edge

# The checker advises actions from -1 to 1 and bounded observations. These are in SI units.
pytestmark = pytest.mark.filterwarnings("error", "ignore:.*(infinity|symmetric and normalized)")
WRIST = '[[sensor]]\nid = "wrist"\ndriver = "sim"\ndtype = "float32"\nshape = [6]\nrate_hz = 100\n'


def make(instance, **options):
    return gymnasium.make("awp_edge.gym:AwpEdge-v0", state_dir=instance.dir, patience_s=PATIENCE_S, **options)


def test_gymnasiums_checker_passes_with_spaces_from_the_manifest(start):
    with make(start("--mode", "lockstep", tables=WRIST), render_mode="rgb_array") as env:
        shapes = {name: space.shape for name, space in env.observation_space.items()}
        assert shapes == {"q_rad": (8,), "dq_radps": (8,), "camera": (120, 160, 3), "wrist": (6,)}
        assert env.action_space.high[:7].tolist() == env.unwrapped.robot.arm().schema["max_rad"]
        check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)  # those would bind it twice
        assert (env.reset()[0]["camera"] == env.render()).all()


def test_in_lockstep_a_seed_repeats_an_episode(start):
    def episode(seed):
        env.action_space.seed(seed)
        seen = [env.reset(seed=seed)[0], *(env.step(env.action_space.sample())[0] for _ in range(10))]
        return [[array.tobytes() for array in observation.values()] for observation in seen]

    with make(start("--mode", "lockstep", tables=WRIST)) as env:
        first, other = episode(1), episode(2)
        assert first == episode(1) and first[-1] != other[-1] and first[0] != first[-1]


@pytest.mark.parametrize("real", [False, True])
def test_in_real_time_it_reaches_a_goal_after_a_pause_and_resets_only_a_simulation(start, real):
    options = "[arm.options]\nlike_hardware = true\n" * real + "[arm.gripper]"
    instance = start(replace={"[arm.gripper]": options}, command_watchdog_ms=1000)
    if real:
        instance.run(instance.binary, "estop", "--release")

    def reward(observation):
        distance = np.abs(observation["q_rad"] - goal).max()
        return -distance, distance < 1e-3

    with make(instance, reward=reward, channels=[], max_episode_steps=1000) as env:
        rest = env.reset()[0]["q_rad"]
        goal = rest + np.array([0.2, 0, 0, 0, 0, 0, 0, -0.01])
        env.step(rest)
        time.sleep(1.5)
        while not (outcome := env.step(goal))[2]:
            assert not outcome[3]
        assert env.reset()[0]["q_rad"] == pytest.approx(goal if real else rest, abs=0.02)
        assert env.reset(options={"q_rad": rest})[0]["q_rad"] == pytest.approx(rest, abs=1e-3)
        instance.run(instance.binary, "estop")
        with pytest.raises(awp_edge.Error, match="e-stop"):
            for _ in range(100):
                env.step(goal)


def test_bad_arguments_are_named(start):
    instance = start("--mode", "lockstep")
    with pytest.raises(ValueError, match="multiple of"):
        make(instance, step_s=0.03)
    with pytest.raises(awp_edge.Error, match="no camera or sensor 'nose'"):
        make(instance, channels=["nose"])
