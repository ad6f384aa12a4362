"""Colour profiles, and converting to sRGB for formats that cannot say which colours they mean."""

import struct
from dataclasses import replace

import imagecodecs
import numpy as np

from polcli.images import exif
from polcli.images.picture import Frame, Tags
from polcli.images.samples import from_float, to_depth, to_float

HDR_TRANSFERS = (16, 18)  # PQ and HLG
SRGB = (1, 13)  # its primaries and transfer function, as ITU-T H.273 numbers them
NARROW_RANGE = "narrow range"  # the name of a display tag

_D65 = (0.3127, 0.329)
PRIMARIES = {  # x and y of white, red, green and blue, by their number in ITU-T H.273
    1: (*_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (*_D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0}


def implied_profile(tags: Tags) -> bytes:
    """An ICC profile for what CICP, EXIF or PNG's gAMA and cHRM say, or nothing if they amount to sRGB."""
    if not tags.cicp and exif.colour_marks(tags.exif):
        return imagecodecs.cms_profile("adobergb")
    display = {} if "sRGB" in tags.display else tags.display
    points, gamma = PRIMARIES[1], None
    if tags.cicp:
        points, gamma = PRIMARIES.get(tags.cicp[0], points), _GAMMAS.get(tags.cicp[1])
    else:
        if len(display.get("cHRM", b"")) == 32:
            points = tuple(each / 1e5 for each in struct.unpack(">8I", display["cHRM"]))
        if (inverse := int.from_bytes(display.get("gAMA", b""))) and abs(inverse - 45455) > 500:
            gamma = 1e5 / inverse
    if gamma is None and np.allclose(points, PRIMARIES[1], atol=2e-3):
        return b""
    return profile(points, gamma)


def profile(points: tuple[float, ...], gamma: float | None) -> bytes:
    """From the x and y of white, red, green and blue. With no gamma, the curve is sRGB's."""
    shown = np.linspace(0, 1, 1024, dtype=np.float32)
    curve = shown**gamma if gamma else np.where(shown > 0.04045, ((shown + 0.055) / 1.055) ** 2.4, shown / 12.92)
    white, *primaries = ((x, y, 1.0) for x, y in zip(points[::2], points[1::2], strict=True))
    return imagecodecs.cms_profile(
        "rgb",
        whitepoint=white,
        primaries=[each for point in primaries for each in point],
        transferfunction=curve,
    )


def profile_channels(icc: bytes) -> int | None:
    return {b"GRAY": 1, b"RGB ": 3, b"CMYK": 4}.get(icc[16:20])


def to_srgb(frame: Frame) -> Frame:
    """Without its profile. A profile that is damaged or for other channels is ignored, as viewers do."""
    pixels, icc = frame.pixels, frame.tags.icc
    channels = pixels.shape[2]
    source = pixels.repeat(3, 2) if (channels, profile_channels(icc)) == (1, 3) else pixels
    bare = replace(frame, tags=replace(frame.tags, icc=b""))
    if profile_channels(icc) != source.shape[2]:
        return bare
    source = np.ascontiguousarray(to_depth(source, np.uint16) if source.dtype.kind == "f" else source)
    space = {1: "gray", 3: "rgb", 4: "cmyk"}[source.shape[2]]
    try:
        rgb = imagecodecs.cms_transform(
            source[..., 0] if space == "gray" else source,
            icc,
            imagecodecs.cms_profile("srgb"),
            colorspace=space,
            outcolorspace="rgb",
        )
    except imagecodecs.CmsError:
        return bare
    return replace(bare, pixels=to_depth(rgb[..., 1:2] if channels == 1 else rgb, pixels.dtype.type))


def ink_to_light(ink: np.ndarray) -> np.ndarray:
    """Float (H, W, 4) CMYK to RGB, taking the inks as ideal filters."""
    return (1 - ink[..., :3]) * (1 - ink[..., 3:])


def cmyk_to_rgb(frame: Frame) -> Frame:
    frame = to_srgb(frame)
    if not frame.is_cmyk:
        return frame
    return replace(frame, pixels=from_float(ink_to_light(to_float(frame.pixels)), frame.pixels.dtype))


def to_full_range(frame: Frame) -> Frame:
    """Video's narrow range has black at 16 and white at 235 of 256."""
    step = 256 ** (frame.pixels.itemsize - 1)
    values = (frame.pixels.astype(np.float32) - 16 * step) / (219 * step)
    return replace(frame, pixels=from_float(values, frame.pixels.dtype))


def as_seen(frame: Frame) -> Frame:
    """In grey or sRGB, whatever its tags say of its colours."""
    if NARROW_RANGE in frame.tags.display:
        frame = to_full_range(frame)
    frame = replace(frame, tags=Tags(icc=frame.tags.icc or implied_profile(frame.tags)))
    return cmyk_to_rgb(frame) if frame.is_cmyk else to_srgb(frame)
