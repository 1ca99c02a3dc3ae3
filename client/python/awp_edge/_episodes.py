"""Reads the episodes of a file that `awp-edge record` wrote, at a fixed rate."""

import json
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from mcap.exceptions import McapError
from mcap.reader import SeekingReader

from ._native import Error

_MARKS, _GAPS = "/control/episode", "/control/gap"
# A topic that is silent for longer than this has a hole, which holding its last message would hide.
_MAX_AGE_NS = 10**9


class Incomplete(Error):
    """An episode lacks some of its data."""


@dataclass
class Episode:
    session: str
    task: str
    start_ns: int
    end_ns: int = 0
    outcome: str = "interrupted"


class Recording:
    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path = path
        try:
            self._reader = SeekingReader(file, validate_crcs=True)
            summary = self._reader.get_summary()
            described = {key: text for record in self._reader.iter_metadata() for key, text in record.metadata.items()}
            self.manifest: dict[str, Any] = json.loads(described["manifest"])
        except (McapError, KeyError, ValueError, OSError, struct.error) as error:
            raise Error(f"{path} is no whole recording; `mcap recover` mends one that was cut ({error!r})") from None
        self.topics = {channel.topic for channel in summary.channels.values()} if summary else set()

    def episodes(self) -> list[Episode]:
        """Leaves out one that began before the recording did."""
        episodes: list[Episode] = []
        unfinished: dict[str, Episode] = {}
        for _, _, message in self._reader.iter_messages([_MARKS]):
            mark = json.loads(message.data)
            if "task" in mark:
                episodes.append(Episode(mark["session"], mark["task"], message.log_time))
                unfinished[mark["session"]] = episodes[-1]
            elif episode := unfinished.pop(mark["session"], None):
                episode.end_ns, episode.outcome = message.log_time, mark["outcome"]
        return episodes

    def samples(self, episode: Episode, topics: Collection[str], fps: int) -> Iterator[dict[str, bytes]]:
        """Each topic's newest message at every step. Steps before all topics have one are left out.

        In lockstep a reset takes no time, so among messages of one time the file's order decides.
        """
        newest: dict[str, tuple[int, bytes]] = {}
        step, started = 0, False
        since_ns = episode.start_ns - _MAX_AGE_NS
        for _, channel, message in self._reader.iter_messages([*topics, _MARKS, _GAPS], starting_at=since_ns):
            note = json.loads(message.data) if channel.topic in (_MARKS, _GAPS) else {}
            own_mark = note.get("session") == episode.session
            ended = started and own_mark
            started |= own_mark and "task" in note and message.log_time == episode.start_ns
            if started and note.get("topic") in topics:
                raise Incomplete(f"{note['lost_records']} messages of {note['topic']} were dropped")
            while (due_ns := episode.start_ns + step * 10**9 // fps) < message.log_time + ended:
                for topic in topics:
                    if due_ns - newest.get(topic, (episode.start_ns,))[0] > _MAX_AGE_NS:
                        raise Incomplete(f"{topic} was silent for over a second")
                if len(newest) == len(topics):
                    yield {topic: data for topic, (_, data) in newest.items()}
                step += 1
            if ended:
                return
            if not note:
                newest[channel.topic] = message.log_time, message.data
