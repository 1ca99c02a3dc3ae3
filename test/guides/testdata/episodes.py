"""Prints each episode of a recording, and the topics whose values changed during it."""

import sys
from pathlib import Path

import numpy as np
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from awp_edge._episodes import Recording


def messages(file, topic, episode):
    file.seek(0)
    reader = make_reader(file, decoder_factories=[DecoderFactory()])
    found = reader.iter_decoded_messages([topic], starting_at=episode.start_ns, ending_at=episode.end_ns)
    return [message.decoded_message for message in found]


path = Path(sys.argv[1])
with path.open("rb") as file:
    for episode in Recording(path, file).episodes():
        pictures = {bytes(picture.data) for picture in messages(file, "/camera_jpeg", episode)}
        changed = ["/camera_jpeg"] if len(pictures) > 1 else []
        for topic in ("/joints", "/joints.gripper_01"):
            if np.ptp([state.position for state in messages(file, topic, episode)], axis=0).max() > 0.02:
                changed.append(topic)
        print(f"{episode.task}: {episode.outcome}; {' '.join(changed)} changed")
