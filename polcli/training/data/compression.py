"""Round trips through lossy formats."""

import cv2
import numpy as np
from numpy.random import Generator

from polcli.images.samples import to_bytes, to_float

CHROMA_420, CHROMA_422, CHROMA_444 = 0x221111, 0x211111, 0x111111  # OpenCV's sampling factors


def _round_trip(picture: np.ndarray, extension: str, options: list[int]) -> np.ndarray:
    encoded = cv2.imencode(extension, cv2.cvtColor(to_bytes(picture), cv2.COLOR_RGB2BGR), options)[1]
    decoded = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)
    assert decoded is not None
    return to_float(decoded)


def jpeg_at(picture: np.ndarray, quality: float, sampling: int = CHROMA_420) -> np.ndarray:
    options = [cv2.IMWRITE_JPEG_QUALITY, round(quality), cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    return _round_trip(picture, ".jpg", options)


def jpeg(picture: np.ndarray, quality: float, rng: Generator) -> np.ndarray:
    """JPEG, mostly with 4:2:0 chroma."""
    return jpeg_at(picture, quality, int(rng.choice([CHROMA_420, CHROMA_422, CHROMA_444], p=[0.7, 0.1, 0.2])))


def webp(picture: np.ndarray, quality: float, rng: Generator) -> np.ndarray:
    return _round_trip(picture, ".webp", [cv2.IMWRITE_WEBP_QUALITY, round(quality)])
