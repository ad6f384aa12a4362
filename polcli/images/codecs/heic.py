"""HEIC, through the optional pillow-heif. The library turns pictures upright as it decodes them."""

import io
from bisect import bisect
from dataclasses import replace
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np

from polcli.errors import import_extra
from polcli.images import exif, xmp
from polcli.images.codecs import boxes
from polcli.images.picture import Frame, Picture, Tags
from polcli.images.samples import rescale_bits, unpremultiplied

_QUALITIES = range(20, 96, 5)
_GROWTH = 1.5
_PIECE, _PIECES = 128, 4  # the side of each piece of the trial picture, and how many lie along each of its sides


def library() -> ModuleType:
    return import_extra("pillow_heif", "heic", "HEIC")


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    return [image.size[::-1] for image in library().open_heif(file)]


def read(data: bytes) -> Picture:
    boxes.check_whole(data)
    file = library().open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    images = sorted(file, key=lambda image: not image.info["primary"])
    cicp, lossless = boxes.colour(data)
    clips = boxes.motion_clip(data)
    coded_bytes = len(data) - sum(len(each.data) for each in clips)
    density = coded_bytes / sum(image.size[0] * image.size[1] for image in images)
    frames = []
    for image in images:
        info, samples = image.info, np.array(image)
        tags = Tags(
            exif=exif.refreshed((info["exif"] or b"").removeprefix(exif.PREFIX), *samples.shape[:2]),
            xmp=xmp.upright(info.get("xmp") or b""),
            iptc=b"".join(each["data"] for each in info["metadata"] if each["type"] == "iptc"),
            icc=info.get("icc_profile") or b"",
            cicp=cicp,
            display={"chroma": info.get("chroma", 444), "bytes per pixel": density},
        )
        bits = info["bit_depth"]
        frame = Frame.split(rescale_bits(samples, bits, 8 * samples.itemsize), tags, bits=bits if bits > 8 else 0)
        if image.premultiplied_alpha and frame.alpha is not None:
            frame = replace(frame, pixels=unpremultiplied(frame.pixels, frame.alpha))
        frames.append(frame)
    attached = boxes.has_gain_map(data) or any(each.info["depth_images"] or each.info.get("aux") for each in images)
    return Picture(frames, "HEIC", lossless, attachments=clips, notes=[boxes.GAIN_MAP_LOST] if attached else [])


def matching_quality(picture: Picture) -> int:
    """The highest at which the file grows by no more than half. HEIC does not record the quality that it was given."""
    frame = picture.frames[0]
    trial = replace(frame.map(_pieces), tags=Tags(display=frame.tags.display))

    def bytes_per_pixel(quality: int) -> float:
        file = io.BytesIO()
        write(Picture([trial], "HEIC"), file, quality)
        return file.tell() / (trial.size[0] * trial.size[1])

    fitting = bisect(_QUALITIES, _GROWTH * frame.tags.display["bytes per pixel"], key=bytes_per_pixel)
    return _QUALITIES[max(0, fitting - 1)]


def _pieces(samples: np.ndarray) -> np.ndarray:
    """A small picture of pieces from all over a large one."""
    for axis, length in enumerate(samples.shape[:2]):
        if length > _PIECE * _PIECES:
            starts = ((np.arange(_PIECES) + 0.5) * length / _PIECES - _PIECE / 2).astype(int)
            samples = samples.take((starts[:, None] + np.arange(_PIECE)).ravel(), axis)
    return samples


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    heif = library().HeifFile()
    for frame in picture.frames:
        samples, tags = frame.samples(), frame.tags
        mode = ("L", "LA", "RGB", "RGBA")[np.atleast_3d(samples).shape[2] - 1]
        if samples.dtype != np.uint8:
            bits = 10 if frame.bits == 10 else 12
            samples, mode = rescale_bits(samples, 16, bits), f"{mode};{bits}"
        image = heif.add_frombytes(mode, frame.size[::-1], samples.tobytes())
        info = {
            "exif": tags.exif and exif.PREFIX + tags.exif,
            "xmp": tags.xmp,
            "icc_profile": tags.icc,
            "metadata": tags.iptc and [{"type": "iptc", "content_type": "", "data": tags.iptc}],
        }
        image.info.update({name: value for name, value in info.items() if value})
    tags = picture.frames[0].tags
    options: dict[str, Any] = {"quality": -1, "matrix_coefficients": 0, "chroma": 444}
    if quality:
        options = {"quality": quality, "chroma": tags.display.get("chroma", 444)}
    if tags.cicp:
        options |= {"color_primaries": tags.cicp[0], "transfer_characteristics": tags.cicp[1]}
    # The default preset takes six times as long, for hardly fewer bytes at the same error.
    heif.save(file, enc_params={"preset": "ultrafast"}, **options)
    file.write(b"".join(each.data for each in picture.attachments))
