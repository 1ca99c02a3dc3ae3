"""A camera's JPEG, as the runtime and as the reader decode it. libjpeg, in Pillow, is the judge."""

import asyncio
import contextlib
import io
import json
import sys
import threading
import uuid
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from conftest import PATIENCE_S, ROOT, eventually

import awp_edge
from awp_edge import aio, link

FILES = {path.stem: path.read_bytes() for path in sorted((ROOT / "internal/mjpeg/testdata").glob("*.jpg"))}
USUAL, RESTARTS, END = FILES["422"], FILES["restarts"], b"\xff\xd9"
FRAME, TABLES, SCAN = (USUAL.index(marker) for marker in (b"\xff\xc0", b"\xff\xc4", b"\xff\xda"))
SOUND = FILES | {
    "no tables": USUAL[:TABLES] + USUAL[SCAN:],
    "padding after the end": USUAL + bytes(500) + b"\xff\xd8\xff",
    "padding before the end": USUAL[:-2] + bytes(30) + END,
    "no end": USUAL[:-2] + bytes(500),
    "stray bytes in the header": USUAL[:TABLES] + b"\0\0\xff" + USUAL[TABLES:],
    "a last restart marker": RESTARTS[:-2] + b"\xff\xd7" + END,
    "fill before a restart marker": RESTARTS.replace(b"\xff\xd1", b"\xff\xff\xd1"),
}
DAMAGED = {
    "not JPEG": b"no picture at all",
    "cut short": USUAL[:-200],
    "cut short and padded": USUAL[:-200] + bytes(2000),
    "torn inside": USUAL[:-200] + END,
    "a lost interval": RESTARTS[: RESTARTS.index(b"\xff\xd1")] + RESTARTS[RESTARTS.index(b"\xff\xd2") :],
    "another size": USUAL[: FRAME + 5] + b"\0\x10" + USUAL[FRAME + 7 :],
}


@pytest.fixture
def camera(start):
    """Gives an instance, and the function that has its required camera repeat a picture."""
    name, shown, ended = f"/awp-test-{uuid.uuid4().hex[:12]}", [USUAL], threading.Event()
    table = '[[camera]]\nid = "usb"\ndriver = "link"\nwidth = 70\nheight = 45\nrequired = true\n'
    instance = start(tables=table + f'stale_after_ms = 60000\noptions = {{ format = "jpeg", name = "{name}" }}\n')

    def repeat():
        with link.Camera(name, timeout=PATIENCE_S) as device:
            while not ended.wait(0.01):
                if (buffer := device.borrow(0.1)) is not None:
                    picture = np.frombuffer(shown[0], np.uint8)
                    buffer[: picture.size] = picture
                    device.commit(picture.size)

    thread = threading.Thread(target=repeat)
    thread.start()
    with instance.connect(observer=True) as robot:

        def show(picture):
            """Every frame that is captured after it returns is of this picture."""
            shown[0] = picture
            eventually(lambda: robot.channel("usb_jpeg").read(PATIENCE_S).data.tobytes() == picture)

        yield instance, show
    ended.set()
    thread.join()
    for path in Path("/dev/shm").glob(name[1:] + "*"):
        path.unlink()


def damaged(instance):
    cameras = json.loads(instance.run(instance.binary, "status", "--json"))["cameras"]
    return next(camera for camera in cameras if camera["id"] == "usb").get("damaged", 0)


def libjpeg(picture, draft=False):
    """In a draft it repeats the samples that a picture has fewer of, as the runtime does, and rounds more coarsely."""
    image = PIL.Image.open(io.BytesIO(picture + END))
    image.decoderconfig = (1, draft)
    return np.array(image.convert("RGB"), int)


def read_after(channel, time_ns):
    while (image := channel.read(PATIENCE_S)).ts_mono_ns < time_ns:
        pass
    return image


def test_what_libjpeg_reads_is_not_refused(camera):
    instance, show = camera
    with instance.connect() as robot:
        by_runtime, by_reader = robot.camera("usb"), robot.camera("usb_jpeg")
        for name, picture in SOUND.items():
            show(picture)
            shown_ns = robot.now_ns()
            assert np.array_equal(read_after(by_reader, shown_ns).pixels, libjpeg(picture)), name
            assert np.abs(read_after(by_runtime, shown_ns).pixels - libjpeg(picture, draft=True)).mean() < 1.5, name
        assert by_reader.damaged == 0 and damaged(instance) == 0


def test_the_runtime_decodes_as_exactly_as_libjpeg(camera):
    instance, show = camera
    noise = PIL.Image.fromarray(np.random.default_rng(1).integers(0, 256, (45, 70, 3), np.uint8))
    noise.save(picture := io.BytesIO(), "JPEG", quality=85, subsampling=0)
    show(picture.getvalue())
    with instance.connect() as robot:
        pixels = read_after(robot.camera("usb"), robot.now_ns()).pixels
    assert np.abs(pixels - libjpeg(picture.getvalue())).max() <= 3


def test_damaged_pictures_are_skipped_and_counted_by_both(camera):
    instance, show = camera
    with instance.connect() as robot:
        by_runtime, by_reader = robot.camera("usb"), robot.camera("usb_jpeg")
        for name, picture in DAMAGED.items():
            show(picture)
            shown_ns, before = robot.now_ns(), (by_reader.damaged, damaged(instance))

            def both_count(name=name, shown_ns=shown_ns, before=before):
                for channel in (by_runtime, by_reader):
                    with contextlib.suppress(TimeoutError):
                        assert channel.read(0.03).ts_mono_ns < shown_ns, name
                return by_reader.damaged > before[0] + 2 and damaged(instance) > before[1] + 2

            eventually(both_count)
        show(USUAL)
        assert by_reader.read(PATIENCE_S).pixels.shape == (45, 70, 3)


def test_any_camera_may_be_read_as_jpeg_over_the_network_and_by_a_task(instance):
    async def read():
        async with await aio.connect(state_dir=instance.dir, binding="ws") as robot:
            return [await (await robot.camera(name)).read(PATIENCE_S) for name in ("camera", "camera_jpeg")]

    raw, decoded = asyncio.run(read())
    assert np.abs(raw.pixels.astype(int) - decoded.pixels).mean() < 10 and 0 < decoded.age_s < PATIENCE_S


def test_a_missing_decoder_is_named(instance, monkeypatch):
    monkeypatch.setitem(sys.modules, "simplejpeg", None)
    with instance.connect() as robot, pytest.raises(awp_edge.Error, match="pip install simplejpeg"):
        robot.camera("camera_jpeg")
