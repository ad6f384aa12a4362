"""Enlarging samples by a whole factor, and what a file says of their size on paper."""

from dataclasses import replace

import cv2
import numpy as np

from polcli.images import exif, xmp
from polcli.images.codecs import photoshop
from polcli.images.picture import Tags
from polcli.images.ranges import rounded

SCALES = (2, 3, 4)
_OPENCVS_TYPES = (np.uint8, np.uint16, np.int16, np.float32, np.float64)


def enlarged(samples: np.ndarray, scale: int) -> np.ndarray:
    """(H, W, C) by bicubic interpolation, in the same type. The weights of a task with a scale count on just this."""
    if samples.dtype not in _OPENCVS_TYPES:
        values = enlarged(samples.astype(np.promote_types(samples.dtype, np.float32)), scale)
        most = np.finfo(samples.dtype).max if samples.dtype.kind == "f" else np.inf
        return rounded(values.clip(-most, most), samples.dtype).astype(samples.dtype)
    height, width, channels = samples.shape
    large = cv2.resize(samples, (width * scale, height * scale), interpolation=cv2.INTER_CUBIC)
    return large.reshape(height * scale, width * scale, channels)


def repeated(samples: np.ndarray, scale: int) -> np.ndarray:
    """Each pixel as a square."""
    return samples.repeat(scale, 0).repeat(scale, 1)


def enlarged_tags(tags: Tags, scale: int, height: int, width: int) -> Tags:
    """For a frame that now has this size, and the same size on paper."""
    private = [
        (name, photoshop.enlarged(data, scale) if name == photoshop.NAME else data) for name, data in tags.private
    ]
    return replace(
        tags,
        dpi=tags.dpi and (tags.dpi[0] * scale, tags.dpi[1] * scale),
        exif=exif.enlarged(exif.refreshed(tags.exif, height, width), scale),
        xmp=xmp.enlarged(tags.xmp, scale),
        private=tuple(private),
    )
