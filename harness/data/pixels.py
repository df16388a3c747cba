"""An image file's pixels, as every model sees them."""

from typing import IO

import numpy as np
from PIL import Image

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp")
MAX_PIXELS = 64_000_000
WHITE_PERCENTILE = 99.9


def read_pixels(file: str | IO[bytes]) -> np.ndarray:
    """Bytes of shape (height, width) for grey, and (height, width, 3) for RGB.

    A 16-bit or float image is stretched linearly from its minimum to its 99.9th percentile.
    """
    with Image.open(file) as image:
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
        if image.mode in ("L", "RGB"):
            return np.asarray(image)
        if not image.mode.startswith(("I", "F")):
            return np.asarray(image.convert("RGB"))
        values = np.asarray(image, dtype=np.float32)
    finite = values[np.isfinite(values)]
    black, white = np.percentile(finite, [0, WHITE_PERCENTILE]) if finite.size else (0, 1)
    scaled = np.nan_to_num((values - black) / ((white - black) or 1))
    return np.rint(scaled.clip(0, 1) * 255).astype(np.uint8)
