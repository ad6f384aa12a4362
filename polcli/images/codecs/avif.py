"""AVIF. Pillow codes 8-bit lossy pictures and animations, and imagecodecs deep and lossless ones."""

import io
from dataclasses import replace
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from polcli.images import colour, exif
from polcli.images.codecs import avif_tags, boxes
from polcli.images.picture import Frame, Picture
from polcli.images.pillow import animation_options, pillow_tags, read_frames, save_options, to_image
from polcli.images.samples import rescale_bits, to_depth

_HIGH_DEPTH, _TWELVE_BITS = 0x40, 0x20
_SPEED = 7  # Pillow's 6 takes 1.7 times as long, for 3% fewer bytes


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    data = file.read()
    image = AvifImageFile(io.BytesIO(data))
    height, width = (side.stop - side.start for side in boxes.aperture(data, image.height, image.width))
    sideways = exif.orientation(pillow_tags(image).exif) > 4
    return [(width, height) if sideways else (height, width)] * image.n_frames


def read(data: bytes) -> Picture:
    boxes.check_whole(data)
    image = AvifImageFile(io.BytesIO(data))
    cicp, lossless = boxes.colour(data)
    tags = pillow_tags(image, cicp=cicp)
    notes = [boxes.GAIN_MAP_LOST] if boxes.has_gain_map(data) else []
    flags = data[data.index(b"av1C") + 6]
    bits = 8 if not flags & _HIGH_DEPTH else 12 if flags & _TWELVE_BITS else 10
    if bits > 8 and image.n_frames == 1:
        frames = [Frame.split(rescale_bits(imagecodecs.avif_decode(data), bits, 16), tags, bits=bits)]
    else:
        frames = read_frames(image, tags)
        if bits > 8:
            notes.append(f"its {bits} bits were scaled to 8, the most that an AVIF animation can get")
    aperture = boxes.aperture(data, *frames[0].size)
    frames = [frame.map(lambda samples: samples[aperture]) for frame in frames]
    return Picture(frames, "AVIF", lossless, animated=len(frames) > 1, attachments=boxes.motion_clip(data), notes=notes)


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    first = picture.frames[0]
    if len(picture.frames) == 1 and (quality is None or first.pixels.dtype != np.uint8):
        coded = avif_tags.with_tags(_encode_exactly(first, quality or 100), first.tags)
    else:
        frames = [each.map(lambda samples: to_depth(samples, np.uint8)) for each in picture.frames]
        options = save_options(replace(first.tags, dpi=None)) | (animation_options(frames) if len(frames) > 1 else {})
        subsampling = "4:0:0" if first.pixels.shape[2] == 1 else "4:4:4"
        buffer = io.BytesIO()
        to_image(frames[0]).save(
            buffer, "AVIF", quality=quality or 100, subsampling=subsampling, speed=_SPEED, **options
        )
        coded = buffer.getvalue()
    if first.tags.cicp or not first.tags.icc:
        coded = boxes.with_colour(coded, first.tags.cicp or colour.SRGB)
    file.write(coded + b"".join(each.data for each in picture.attachments))


def _encode_exactly(frame: Frame, quality: int) -> bytes:
    samples, bits = frame.samples(), 8
    if samples.dtype != np.uint8:
        bits = 10 if frame.bits == 10 else 12
        samples = rescale_bits(samples, 16, bits)
    if frame.alpha is not None and frame.pixels.shape[2] == 1:
        samples = np.ascontiguousarray(samples[..., [0, 0, 0, 1]])
    return bytes(imagecodecs.avif_encode(samples, quality, speed=_SPEED, bitspersample=bits))
