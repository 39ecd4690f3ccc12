"""Generated images, and the files that hold them."""

import io

import numpy as np
from PIL import Image


def noise(width, height, channels=3):
    """Random pixels, which show any error in a filter's positions, weights or clamping."""
    generator = np.random.default_rng([width, height])
    return Image.fromarray(generator.integers(0, 256, (height, width, channels), dtype=np.uint8))


def smooth(width=61, height=43):
    """Has no symmetry, and survives lossy coding."""
    y, x = np.mgrid[:height, :width]
    channels = [x / width, y / height, 0.5 + 0.5 * np.sin((x + 2 * y) / 20)]
    return Image.fromarray((255 * np.stack(channels, axis=-1)).astype(np.uint8))


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()
