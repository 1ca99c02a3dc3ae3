"""The newest frames of several channels, taken together."""

from collections.abc import Iterable
from typing import Any

from ._channel import Channel


class Newest(dict[str, Any]):
    """A frame for each channel, by its name."""

    @property
    def skew_s(self) -> float:
        """From the earliest capture among them to the latest."""
        times: list[int] = [frame.ts_mono_ns for frame in self.values()]
        return (max(times, default=0) - min(times, default=0)) / 1e9


def gather(channels: Iterable[Channel[Any]]) -> tuple[Newest, Channel[Any] | None]:
    """Also returns a channel that has yet to give its first frame, for the caller to wait on and then try again."""
    frames, silent = Newest(), None
    for channel in channels:
        frames[channel.name] = frame = channel._poll_newest()
        if frame is None:
            silent = channel
    return frames, silent
