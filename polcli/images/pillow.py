"""Between Pillow's images and our frames."""

from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from polcli.images import exif
from polcli.images.picture import Frame, Tags

_ROWS = 512
_DEEP_MODES = {"I;16": np.uint16, "I": np.int32, "F": np.float32}


def to_array(image: Image.Image) -> np.ndarray:
    """(H, W, C) samples. Palettes become RGB, one bit becomes grey, and a colour key becomes alpha."""
    if deep := _DEEP_MODES.get(image.mode[:4]):
        return np.atleast_3d(np.asarray(image, deep))
    mode = image.mode if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    mode += "A" * image.has_transparency_data
    samples = np.empty((image.height, image.width, len(mode)), np.uint8)
    for top in range(0, image.height, _ROWS):  # in strips, because np.asarray holds two copies of its input
        strip = image.crop((0, top, image.width, min(top + _ROWS, image.height)))
        samples[top : top + _ROWS] = np.atleast_3d(np.asarray(strip.convert(mode)))
    return samples


def to_image(frame: Frame) -> Image.Image:
    if frame.is_cmyk:
        return Image.frombytes("CMYK", frame.size[::-1], frame.samples().data)
    if frame.bits == 1 and frame.alpha is None and frame.pixels.shape[2] == 1:
        return Image.fromarray(frame.samples() > 127)
    return Image.fromarray(frame.samples())


def pillow_tags(image: Image.Image, **more: Any) -> Tags:
    info = image.info
    dpi = tuple(map(float, info.get("dpi", ())))
    tags = Tags(
        exif=(info.get("exif") or b"").removeprefix(exif.PREFIX),
        xmp=info.get("xmp") or b"",
        icc=info.get("icc_profile") or b"",
        dpi=(dpi[0], dpi[1]) if dpi and all(0 < each < 65536 for each in dpi) else None,
    )
    return replace(tags, **more)


def save_options(tags: Tags) -> dict[str, Any]:
    options = {
        "exif": tags.exif and exif.PREFIX + tags.exif,
        "xmp": tags.xmp,
        "icc_profile": tags.icc,
        "dpi": tags.dpi,
    }
    return {name: value for name, value in options.items() if value}


def read_frames(image: Image.Image, tags: Tags) -> list[Frame]:
    """Every frame, as a viewer composes it. If one has alpha, all do."""
    frames = []
    for index in range(getattr(image, "n_frames", 1)):
        image.seek(index)
        samples, bits = to_array(image), 1 if image.mode == "1" else 0
        frames.append(Frame.split(samples, tags, milliseconds=image.info.get("duration", 0), bits=bits))
    if any(frame.alpha is not None for frame in frames):
        opaque = np.full((*frames[0].size, 1), 255, np.uint8)
        frames = [replace(frame, alpha=opaque) if frame.alpha is None else frame for frame in frames]
    return frames


def frame_sizes(image: Image.Image) -> list[tuple[int, int]]:
    sideways = exif.orientation(pillow_tags(image).exif) > 4
    return [image.size if sideways else image.size[::-1]] * getattr(image, "n_frames", 1)


def animation_options(frames: list[Frame]) -> dict[str, Any]:
    ends = np.rint(np.cumsum([frame.milliseconds for frame in frames]))  # rounded together, to keep the total
    return {
        "save_all": True,
        "append_images": [to_image(frame) for frame in frames[1:]],
        "duration": np.diff(ends, prepend=0).astype(int).tolist(),
    }
