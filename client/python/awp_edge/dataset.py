"""Turns the episodes of recordings into a LeRobot dataset. It needs the extra `awp-edge[dataset]`."""

import argparse
import io
import itertools
import math
import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from . import _ros_messages, features
from ._episodes import Episode, Incomplete, Recording
from ._native import Error
from ._options import find

__all__ = ["to_lerobot"]


class _Layout:
    """Which topics of one recording make which features."""

    def __init__(
        self, recording: Recording, joints: dict[str, features.Joint], sensors: Sequence[str], action: str
    ) -> None:
        self._recording, self._joints, self._action = recording, joints, action
        channels = recording.manifest["observation_channels"]
        self._sensors = {name: find(channels, "sensor", name)["schema"] for name in sensors}
        if others := [name for name, schema in self._sensors.items() if "dtype" not in schema]:
            raise Error(f"{others[0]} is no sensor's array")
        shapes = features.cameras(recording.manifest)
        self._cameras = {
            name: topic for name in shapes for topic in (f"/{name}", f"/{name}_jpeg") if topic in recording.topics
        }
        self._measured = {joint.channel: _ros_messages.joints_topic(joint.channel) for joint in joints.values()}
        self._topics = {topic + suffix for topic in self._measured.values() for suffix in ("", "/command")}
        self._topics |= {*self._cameras.values(), *(f"/{name}" for name in sensors)}
        if missing := sorted(self._topics - recording.topics):
            raise Error(f"{recording.path} holds no {missing[0]}")
        readings = [key for name, schema in self._sensors.items() for key in features.readings(name, schema["shape"])]
        self.action = dict.fromkeys(joints, float)
        self.observation = dict.fromkeys([*joints, *readings], float) | {name: shapes[name] for name in self._cameras}

    def frames(self, episode: Episode, fps: int) -> Iterator[dict[str, Any]]:
        """A step's action is the one that stands at the next step: what was asked in answer to its observation."""
        for now, then in itertools.pairwise(self._recording.samples(episode, self._topics, fps)):
            measured, asked = {}, {}
            for channel, topic in self._measured.items():
                measured[channel] = _ros_messages.positions(now[topic])
                asked[channel] = _ros_messages.command(then[f"{topic}/command"])[self._action]
            state = [self._in_units(measured)]
            for name, schema in self._sensors.items():
                state.append(np.frombuffer(_ros_messages.array(now[f"/{name}"], schema["dtype"]), schema["dtype"]))
                if state[-1].size != math.prod(schema["shape"]):
                    raise Error(f"the samples of {name} vary in size")
            yield {
                "observation.state": np.concatenate(state).astype(np.float32),
                "action": self._in_units(asked),
                "task": episode.task,
            } | {f"observation.images.{name}": self._pixels(name, now) for name in self._cameras}

    def _in_units(self, radians: dict[str, Sequence[float]]) -> Any:
        values = [joint.unit.from_radians(radians[joint.channel][joint.index]) for joint in self._joints.values()]
        return np.array(values, np.float32)

    def _pixels(self, camera: str, sample: dict[str, bytes]) -> Any:
        topic, shape = self._cameras[camera], self.observation[camera]
        assert isinstance(shape, tuple)
        if topic == f"/{camera}":
            return np.frombuffer(sample[topic][-math.prod(shape) :], np.uint8).reshape(shape)
        try:
            return np.asarray(Image.open(io.BytesIO(_ros_messages.compressed(sample[topic]))).convert("RGB"))
        except OSError as error:
            raise Incomplete(f"a picture of {camera} is damaged: {error}") from None


def to_lerobot(
    recordings: Sequence[str | os.PathLike[str]],
    root: str | os.PathLike[str],
    *,
    repo_id: str | None = None,
    fps: int = 30,
    outcomes: Collection[str] = ("success",),
    embodiments: Collection[str] | None = None,
    sensors: Sequence[str] = (),
    action: Literal["requested", "applied"] = "requested",
    gripper_range_rad: tuple[float, float] = features.SO101_GRIPPER_RAD,
    video: bool = True,
    tell: Callable[[str], object] = print,
) -> int:
    """Makes a new directory, and returns how many episodes it holds. A failure leaves none."""
    root = Path(root)
    if fps < 1 or not recordings:
        raise Error("a dataset needs a recording, and at least one frame a second")
    if root.exists():
        raise Error(f"{root} exists already")
    with ExitStack() as files:
        episodes, layouts = [], []
        for path in map(Path, recordings):
            recording = Recording(path, files.enter_context(path.open("rb")))
            joints = features.joints(recording.manifest, embodiments, gripper_range_rad)
            layouts.append(_Layout(recording, joints, sensors, action))
            if list(layouts[-1].observation.items()) != list(layouts[0].observation.items()):
                raise Error(f"{path} has other joints or cameras than {recordings[0]}")
            for number, episode in enumerate(recording.episodes(), 1):
                if episode.end_ns and episode.outcome in outcomes:
                    episodes.append((f"{path}, episode {number}", layouts[-1], episode))
                else:
                    tell(f"{path}, episode {number}: left out, since its outcome is {episode.outcome}")
        if not episodes:
            raise Error(f"no episode ends in {' or '.join(outcomes)}: mark them with start_episode and end_episode")
        try:
            return _write(episodes, root, repo_id or f"local/{root.name}", fps, video, tell)
        except BaseException:
            shutil.rmtree(root, ignore_errors=True)
            raise


def _write(
    episodes: list[tuple[str, _Layout, Episode]],
    root: Path,
    repo_id: str,
    fps: int,
    video: bool,
    tell: Callable[[str], object],
) -> int:
    try:
        from lerobot.datasets.lerobot_dataset import LeRobotDataset
        from lerobot.utils.feature_utils import hw_to_dataset_features
    except ImportError as error:
        raise Error(f"a dataset needs LeRobot: pip install 'lerobot[dataset]' ({error})") from None
    first = episodes[0][1]
    columns = hw_to_dataset_features(first.action, "action", video)
    columns |= hw_to_dataset_features(first.observation, "observation", video)
    # The plugin's name, which LeRobot compares when it records more into a dataset.
    dataset = LeRobotDataset.create(repo_id, fps, columns, root, robot_type="so_follower", use_videos=video)
    saved = 0
    try:
        for name, layout, episode in episodes:
            count = 0
            try:
                for frame in layout.frames(episode, fps):
                    dataset.add_frame(frame)
                    count += 1
                if not count:
                    raise Incomplete("it is shorter than one step")
            except Incomplete as reason:
                dataset.clear_episode_buffer()
                tell(f"{name}: left out, since {reason}")
            else:
                dataset.save_episode()
                saved += 1
                tell(f"{name}: {count} frames")
    finally:
        dataset.finalize()
    if not saved:
        raise Error("no episode is complete")
    return saved


def _main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m awp_edge.dataset", description=__doc__, argument_default=argparse.SUPPRESS
    )
    add = parser.add_argument
    add("recordings", nargs="+", metavar="FILE.mcap")
    add("root", metavar="DIRECTORY", help="the dataset to create")
    add("--repo-id", help="default: local/ and the directory's name")
    add("--fps", type=int, help="steps a second; default: 30")
    add("--outcomes", nargs="+", choices=["success", "failure", "discard", "interrupted"], help="default: success")
    add("--embodiments", nargs="+", metavar="ID", help="default: all but a base")
    add("--sensors", nargs="+", metavar="ID", help="arrays to append to observation.state")
    add("--action", choices=["requested", "applied"], help="before the limiter, the default, or after it")
    add("--gripper-range-rad", nargs=2, type=float, metavar=("CLOSED", "OPEN"), help="as in the plugin")
    add("--no-video", dest="video", action="store_false", help="store pictures one by one")
    arguments = parser.parse_args()
    try:
        print(f"{arguments.root}: {to_lerobot(**vars(arguments))} episodes")
    except (Error, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main()
