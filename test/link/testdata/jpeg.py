"""A camera that delivers JPEG."""

import io
import sys

import numpy as np
from PIL import Image

from awp_edge.link import Camera

encoded = io.BytesIO()
Image.new("RGB", (64, 48), "red").save(encoded, "JPEG")
picture = np.frombuffer(encoded.getvalue(), np.uint8)
with Camera(sys.argv[1]) as camera:
    while True:
        camera.borrow()[: picture.size] = picture
        camera.commit(picture.size)
