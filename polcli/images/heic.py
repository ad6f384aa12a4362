"""HEIC, through the optional pillow-heif. The library turns pictures upright as it decodes them."""

import io
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np

from polcli.errors import import_extra
from polcli.images import boxes, exif, xmp
from polcli.images.picture import Frame, Picture, Tags, rescale_bits
from polcli.images.pillow import ATTACHMENT_LOST


def library() -> ModuleType:
    return import_extra("pillow_heif", "heic", "HEIC")


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    return [image.size[::-1] for image in library().open_heif(file)]


def read(data: bytes) -> Picture:
    file = library().open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    images = sorted(file, key=lambda image: not image.info["primary"])
    cicp, lossless = boxes.colour(data)
    frames = []
    for image in images:
        info, samples = image.info, np.array(image)
        tags = Tags(
            exif=exif.refreshed((info["exif"] or b"").removeprefix(exif.PREFIX), *samples.shape[:2]),
            xmp=xmp.refreshed(info.get("xmp") or b"", turned=True),
            iptc=b"".join(each["data"] for each in info["metadata"] if each["type"] == "iptc"),
            icc=info.get("icc_profile") or b"",
            cicp=cicp,
        )
        frames.append(Frame.split(rescale_bits(samples, info["bit_depth"], 8 * samples.itemsize), tags))
    attached = boxes.has_gain_map(data) or any(each.info["depth_images"] or each.info.get("aux") for each in images)
    bits = images[0].info["bit_depth"]
    return Picture(frames, "HEIC", lossless, bits=bits if bits > 8 else 0, notes=[ATTACHMENT_LOST] * attached)


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    heif = library().HeifFile()
    bits = 10 if picture.bits == 10 else 12
    for frame in picture.frames:
        samples, tags = frame.samples(), frame.tags
        mode = ("L", "LA", "RGB", "RGBA")[np.atleast_3d(samples).shape[2] - 1]
        if samples.dtype != np.uint8:
            samples, mode = rescale_bits(samples, 16, bits), f"{mode};{bits}"
        image = heif.add_frombytes(mode, frame.size[::-1], samples.tobytes())
        iptc = [{"type": "iptc", "content_type": "", "data": tags.iptc}] * bool(tags.iptc)
        info = {
            "exif": tags.exif and exif.PREFIX + tags.exif,
            "xmp": tags.xmp,
            "icc_profile": tags.icc,
            "metadata": iptc,
        }
        image.info.update({name: value for name, value in info.items() if value})
    options: dict[str, Any] = {"quality": quality} if quality else {"quality": -1, "matrix_coefficients": 0}
    if cicp := picture.frames[0].tags.cicp:
        options |= {"color_primaries": cicp[0], "transfer_characteristics": cicp[1]}
    heif.save(file, chroma=444, **options)
