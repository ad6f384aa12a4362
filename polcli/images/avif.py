"""AVIF. Pillow handles 8-bit lossy pictures and animations; it can do neither more bits nor lossless."""

import io
from typing import BinaryIO

import cv2
import imagecodecs
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from polcli.images import boxes
from polcli.images.picture import Frame, Picture, rescale_bits, to_depth
from polcli.images.pillow import (
    ATTACHMENT_LOST,
    animation_options,
    frame_sizes,
    pillow_tags,
    read_frames,
    save_options,
    to_image,
)

_HIGH_DEPTH, _TWELVE_BITS = 0x40, 0x20


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    return frame_sizes(AvifImageFile(file))


def read(data: bytes) -> Picture:
    image = AvifImageFile(io.BytesIO(data))
    cicp, lossless = boxes.colour(data)
    tags = pillow_tags(image, cicp=cicp)
    notes = [ATTACHMENT_LOST] * boxes.has_gain_map(data)
    flags = data[data.index(b"av1C") + 6]
    bits = 0 if not flags & _HIGH_DEPTH else 12 if flags & _TWELVE_BITS else 10
    if bits and image.n_frames == 1:
        frames = [Frame.split(rescale_bits(imagecodecs.avif_decode(data), bits, 16), tags)]
        return Picture(frames, "AVIF", lossless, bits=bits, notes=notes)
    notes += [f"its {bits} bits were scaled to 8, the most that an AVIF animation can get"] * bool(bits)
    return Picture(read_frames(image, tags), "AVIF", lossless, animated=image.n_frames > 1, notes=notes)


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    first = picture.frames[0]
    if len(picture.frames) == 1 and (quality is None or first.pixels.dtype != np.uint8):
        coded = _encode_exactly(first, 10 if picture.bits == 10 else 12, quality or 100)
    else:
        frames = [
            Frame.split(to_depth(each.samples(), np.uint8), milliseconds=each.milliseconds) for each in picture.frames
        ]
        options = save_options(first.tags) | (animation_options(frames) if len(frames) > 1 else {})
        subsampling = "4:0:0" if first.pixels.shape[2] == 1 else "4:4:4"
        buffer = io.BytesIO()
        to_image(frames[0]).save(buffer, "AVIF", quality=quality or 100, subsampling=subsampling, **options)
        coded = buffer.getvalue()
    file.write(boxes.with_colour(coded, first.tags.cicp))


def _encode_exactly(frame: Frame, bits: int, quality: int) -> bytes:
    samples = frame.samples()
    if samples.ndim == 3:
        samples = samples[..., {2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[samples.shape[2]]]
    deep = samples.dtype != np.uint8
    tags = frame.tags
    found = {
        cv2.IMAGE_METADATA_EXIF: tags.exif,
        cv2.IMAGE_METADATA_XMP: tags.xmp,
        cv2.IMAGE_METADATA_ICCP: tags.icc,
    }
    kept = {kind: np.frombuffer(content, np.uint8) for kind, content in found.items() if content}
    options = [cv2.IMWRITE_AVIF_DEPTH, bits if deep else 8, cv2.IMWRITE_AVIF_QUALITY, quality]
    samples = rescale_bits(samples, 16, bits) if deep else samples
    return cv2.imencodeWithMetadata(".avif", samples, list(kept), list(kept.values()), options)[1].tobytes()
