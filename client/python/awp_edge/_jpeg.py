"""A camera whose JPEG is decoded by its reader, with libjpeg-turbo."""

import io
import re
import time

import numpy as np
from numpy.typing import NDArray

from ._channel import Channel
from ._link import log
from ._native import Error, Frame, Image

_END = b"\xff\xd9"
# What libjpeg says when it makes up a part of the picture, and when all that it has left over is padding.
_TORN = re.compile("premature end|bad Huffman code|instead of RST", re.IGNORECASE)
_PADDED = "extraneous bytes before marker 0xd9"


def decode(picture: bytes, shape: tuple[int, int, int]) -> NDArray[np.uint8]:
    """Raises ValueError or OSError for a damaged picture."""
    import PIL.JpegImagePlugin
    import simplejpeg

    if not picture.endswith(_END):  # zeros are valid codes, so padding must not pass for the rest of a torn picture
        picture = picture[: len(picture.rstrip(b"\0")) + 4] + _END
    pixels = np.empty(shape, np.uint8)
    try:
        height, width, _, _ = simplejpeg.decode_jpeg_header(picture)
    except (ValueError, KeyError):  # it knows only the usual kinds of sampling, and no stray bytes
        try:
            unusual = PIL.JpegImagePlugin.JpegImageFile(io.BytesIO(picture))
        except SyntaxError as error:
            raise ValueError(error) from None
        _check_size(*unusual.size, shape)
        return np.array(unusual.convert("RGB"))
    _check_size(width, height, shape)
    try:
        simplejpeg.decode_jpeg(picture, buffer=pixels)
    except ValueError as warning:
        if _TORN.search(str(warning)):
            raise
        if _PADDED not in str(warning):
            simplejpeg.decode_jpeg(picture, buffer=pixels, strict=False)
    return pixels


def _check_size(width: int, height: int, shape: tuple[int, int, int]) -> None:
    if (height, width) != shape[:2]:
        raise ValueError(f"the picture has {width} by {height} pixels, not {shape[1]} by {shape[0]}")


class DecodedCamera(Channel[Image]):
    """Takes a JPEG channel's frames, and gives them as RGB. It decodes only what is read, and skips what is damaged."""

    def __init__(self, source: Channel[Frame]) -> None:
        try:
            import PIL.JpegImagePlugin  # noqa: F401
            import simplejpeg  # noqa: F401
        except ImportError as error:
            raise Error(f"{source.name} is decoded in this process: pip install simplejpeg pillow ({error})") from None
        schema = source.declared["schema"]
        self._shape = (schema["height"], schema["width"], 3)
        self._source = source
        raw = {"modality": "image/raw", "schema": schema | {"encoding": "rgb8"}}
        super().__init__(source._origin.pulse, source.declared | raw, Image, self._shape)
        self.binding = source.binding
        self.damaged = 0

    def _decode(self, frame: Frame) -> Image | None:
        self.binding = self._source.binding
        try:
            return self._make(*frame._header, decode(frame.data.tobytes(), self._shape))
        except (ValueError, OSError) as error:
            if not self.damaged:
                log(f"{self.name} gave a damaged picture ({error}); such are skipped, and counted in `damaged`")
            self.damaged += 1
            return None

    def poll(self) -> Image | None:
        frame = self._source.poll()
        return self._decode(frame) if frame else None

    def read(self, timeout: float | None = None) -> Image:
        source, start_s = self._source, time.monotonic()
        source.spin_s, source.timed = self.spin_s, self.timed
        image = self._decode(source.read(timeout))
        while not image:
            left_s = None if timeout is None else start_s + timeout - time.monotonic()
            if left_s is not None and left_s <= 0:
                self._raise_silent(timeout or 0)
            image = self._decode(source.read(left_s))
        return image

    async def _read_async(self) -> Image:
        while not (image := self._decode(await self._source._read_async())):
            pass
        return image
