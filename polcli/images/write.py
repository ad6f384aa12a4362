"""From a picture to a file, giving up only what the format cannot hold, and saying so."""

import io
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from polcli.errors import PolcliError
from polcli.images import colour, exif, heic
from polcli.images.formats import Format
from polcli.images.picture import Frame, Picture, Tags, from_float, to_depth, to_float

DEFAULT_QUALITY = 95
_X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT, _INCH = 282, 283, 296, 2


def check_fits(name: str, sizes: list[tuple[int, int]], format: Format) -> None:
    """Refuse frames of these sizes, from the header alone, if `format` cannot hold them."""
    if format.codec is heic:
        heic.library()
    longest = max(map(max, sizes))
    if longest > format.longest_side:
        raise PolcliError(
            f"{name} is {longest:,} px long, and {format.name} holds at most {format.longest_side:,}; "
            "use --format png or tiff."
        )
    if len(sizes) > 1 and not format.holds & {"animation", "pages"}:
        raise PolcliError(f"{name} has {len(sizes)} frames, and {format.name} holds one; use --format png or tiff.")
    if len(set(sizes)) > 1 and "pages" not in format.holds:
        raise PolcliError(f"{name} has pages of several sizes, which {format.name} cannot hold; use --format tiff.")


def write_picture(
    name: str,
    picture: Picture,
    format: Format,
    file: BinaryIO,
    quality: int | None = None,
    strip: bool = False,
) -> list[str]:
    """Write to a seekable file. Returns notes on what could not be kept."""
    notes = list(picture.notes)
    frames = []
    for frame in picture.frames:
        frame = replace(frame, tags=frame.tags.stripped()) if strip else frame
        frame = _fit_pixels(_fit_colour(name, frame, picture.format, format), picture.bits, format, notes)
        frames.append(replace(frame, tags=_fit_tags(frame.tags, picture.format, format, notes)))
    if picture.animated and "animation" not in format.holds and len(frames) > 1:
        notes.append(f"its frames became pages, because {format.name} cannot hold their timing")
    if "pages" not in format.holds:
        frames = _alike(frames)
    if quality is None and not (picture.lossless and "lossless" in format.holds):
        quality = DEFAULT_QUALITY
    format.codec.write(replace(picture, frames=frames, notes=notes), file, quality)
    return list(dict.fromkeys(notes))


def encode(name: str, picture: Picture, format: Format, quality: int | None, strip: bool) -> tuple[bytes, list[str]]:
    buffer = io.BytesIO()
    try:
        notes = write_picture(name, picture, format, buffer, quality, strip)
    except PolcliError:
        raise
    except Exception as error:  # each library has its own exceptions for what it cannot code
        raise PolcliError(
            f"{name} could not be coded as {format.name} ({error}); try --strip or another --format."
        ) from error
    return buffer.getvalue(), notes


def _fit_colour(name: str, frame: Frame, source: str, format: Format) -> Frame:
    tags = frame.tags
    if format.name != source:
        if tags.cicp and tags.cicp[1] in colour.HDR_TRANSFERS and "cicp" not in format.holds and not tags.icc:
            raise PolcliError(f"{name} is HDR, which {format.name} cannot show; use --format png, avif or heic.")
        cicp = tags.cicp if "cicp" in format.holds else None
        icc = tags.icc or (b"" if cicp else colour.implied_profile(tags))
        frame = replace(frame, tags=replace(tags, icc=icc, cicp=cicp, display=()))
    if frame.is_cmyk:
        # Alpha is flattened in RGB, so only a format with alpha keeps such a picture's inks.
        keeps = "cmyk" in format.holds and (frame.alpha is None or "alpha" in format.holds)
        return frame if keeps else colour.cmyk_to_rgb(frame)
    stored_channels = frame.pixels.shape[2] if "grey" in format.holds else 3
    suits = format.name == source or colour.profile_channels(frame.tags.icc) == stored_channels
    return frame if "icc" in format.holds and suits else colour.to_srgb(frame)


def _fit_pixels(frame: Frame, bits: int, format: Format, notes: list[str]) -> Frame:
    dtype = frame.pixels.dtype
    if frame.alpha is not None and "alpha" not in format.holds:
        if to_float(frame.alpha.min()) < 1:
            flat = 1 + (to_float(frame.pixels) - 1) * to_float(frame.alpha)
            frame = replace(frame, pixels=from_float(flat, dtype))
            notes.append(f"it was put on white, because {format.name} has no transparency")
        frame = replace(frame, alpha=None)
    if frame.spare is not None and format.name != "TIFF":
        notes.append(f"its extra channels were left out, because {format.name} cannot hold them")
    if dtype != np.uint8 and "float" not in format.holds:
        had = "float values" if dtype.kind == "f" else f"{bits or 16} bits"
        most = 8 if "deep" not in format.holds else 16 if format.name == "PNG" else 12
        if dtype.kind == "f" or (bits or 16) > most:
            notes.append(f"its {had} were scaled to {format.name}'s {most} bits")
        frame = frame.map(lambda samples: to_depth(samples, np.uint8 if most == 8 else np.uint16))
    return frame


def _fit_tags(tags: Tags, source: str, format: Format, notes: list[str]) -> Tags:
    names = {"exif": "EXIF", "xmp": "XMP", "iptc": "IPTC", "text": "text tags"}
    lost = [name for field, name in names.items() if getattr(tags, field) and field not in format.holds]
    if format.name != source:
        shared = {"Photoshop data"} if format.name in ("JPEG", "TIFF") else set()
        lost += dict.fromkeys(name for name, _ in tags.private if name not in shared)
        tags = replace(tags, private=tuple(each for each in tags.private if each[0] in shared))
    if lost:
        notes.append(f"{format.name} cannot hold its {' or '.join(lost)}")
    if tags.dpi and "dpi" not in format.holds and not tags.exif:
        resolution = {_X_RESOLUTION: tags.dpi[0], _Y_RESOLUTION: tags.dpi[1], _RESOLUTION_UNIT: _INCH}
        tags = replace(tags, exif=exif.make({**resolution}))
    return tags


def _alike(frames: list[Frame]) -> list[Frame]:
    """Pages may differ in kind, but the frames of an animation share the richest among them."""
    kinds = {(frame.pixels.shape[2], frame.pixels.dtype.itemsize, frame.alpha is not None) for frame in frames}
    if len(kinds) == 1:
        return frames
    channels, itemsize, has_alpha = map(max, zip(*kinds, strict=True))
    alike = []
    for frame in frames:
        opaque = np.full((*frame.size, 1), 255, np.uint8) if has_alpha else None
        pixels = np.broadcast_to(frame.pixels, (*frame.size, channels))
        frame = replace(frame, pixels=pixels, alpha=opaque if frame.alpha is None else frame.alpha)
        alike.append(frame.map(lambda samples: to_depth(samples, np.uint8 if itemsize == 1 else np.uint16)))
    return alike
