"""From a picture to a file, giving up only what the format cannot hold, and saying so."""

import io
from dataclasses import replace

import numpy as np

from polcli.errors import PolcliError
from polcli.images import colour, exif, xmp
from polcli.images.codecs import heic, jpeg_attachments, tiff_stacks
from polcli.images.formats import Format
from polcli.images.picture import Attachment, Frame, Picture, Tags
from polcli.images.ranges import Range
from polcli.images.samples import from_float, to_depth, to_float

DEFAULT_QUALITY = 95
STRIPPED = "its {} was left out, because it can have tags of its own"
_LINEAR_MEDIAN = 0.18  # colour floats whose middle value is darker than this are taken for linear light


def check_fits(name: str, sizes: list[tuple[int, int]], format: Format) -> None:
    """Refuse frames of these sizes, from the header alone, if `format` cannot hold them."""
    if format.codec is heic:
        heic.library()
    longest = max(map(max, sizes))
    if longest > format.longest_side:
        raise PolcliError(
            f"{name} would be {longest:,} px long, and {format.name} holds at most {format.longest_side:,}; "
            "use --format png or tiff."
        )
    if len(sizes) > 1 and not format.holds & {"animation", "pages"}:
        raise PolcliError(f"{name} has {len(sizes)} frames, and {format.name} holds one; use --format png or tiff.")
    if len(set(sizes)) > 1 and "pages" not in format.holds:
        raise PolcliError(f"{name} has pages of several sizes, which {format.name} cannot hold; use --format tiff.")


def encode(name: str, picture: Picture, format: Format, quality: int | None, strip: bool) -> tuple[bytes, list[str]]:
    """The file, and notes on what could not be kept."""
    file = io.BytesIO()
    try:
        fitted = _fitted(name, picture, format, strip)
        format.codec.write(fitted, file, quality or _default_quality(fitted, format))
    except PolcliError:
        raise
    except Exception as error:  # each library has its own exceptions for what it cannot code
        raise PolcliError(
            f"{name} could not be coded as {format.name} ({error}); try --strip or another --format."
        ) from error
    return file.getvalue(), list(dict.fromkeys(fitted.notes))


def _default_quality(picture: Picture, format: Format) -> int | None:
    """None is lossless."""
    if picture.lossless and "lossless" in format.holds:
        return None
    if picture.format == format.name == "HEIC":
        return heic.matching_quality(picture)
    return DEFAULT_QUALITY


def _fitted(name: str, picture: Picture, format: Format, strip: bool) -> Picture:
    notes, stack = list(picture.notes), picture.stack
    attachments = _fit_attachments(picture, format, strip, notes)
    gain_map_bytes = sum(len(each.data) for each in attachments if each.kind == "gain map")
    has_clip = any(each.kind == "motion clip" for each in attachments)
    frames = []
    for frame in picture.frames:
        if strip:
            tags = replace(frame.tags.stripped(), xmp=xmp.only_gain_map(frame.tags.xmp, gain_map_bytes))
        else:
            tags = replace(frame.tags, xmp=xmp.describing(frame.tags.xmp, gain_map_bytes, has_clip))
        frame = _fit_depth(replace(frame, tags=tags), format, notes)
        frame = _fit_channels(_fit_colour(name, frame, picture.format, format, notes), format, notes)
        frames.append(replace(frame, tags=_fit_tags(frame.tags, picture.format, format, notes)))
    if picture.animated and "animation" not in format.holds and len(frames) > 1:
        notes.append(f"its frames became pages, because {format.name} cannot hold their timing")
    if stack and stack.kind != "tifffile" and format.name != "TIFF":
        notes.append(f"{format.name} cannot hold its axes, calibration or colour tables")
    if stack and strip:
        stack = tiff_stacks.stripped(stack)
    if "pages" not in format.holds:
        frames = _alike(frames)
    return replace(picture, frames=frames, stack=stack, attachments=attachments, notes=notes)


def _fit_attachments(picture: Picture, format: Format, strip: bool, notes: list[str]) -> tuple[Attachment, ...]:
    kept, frame = [], picture.frames[0]
    for each in picture.attachments:
        if format.name != picture.format:
            notes.append(f"its {each.kind} was left out, because polcli keeps it only in {picture.format}")
        elif strip and each.kind != "gain map":
            notes.append(STRIPPED.format(each.kind))
        elif each.kind != "motion clip":
            kept.append(jpeg_attachments.following(each, frame, strip))
        elif frame.origin.uncropped:
            notes.append("its motion clip was left out, because it would show what was cropped away")
        else:
            kept.append(each)
    return tuple(kept)


def _fit_depth(frame: Frame, format: Format, notes: list[str]) -> Frame:
    dtype = frame.pixels.dtype
    had = frame.bits or 8 * dtype.itemsize
    most = 8 if "deep" not in format.holds else 12 if format.name in ("AVIF", "HEIC") else 16
    if frame.bits == 1 and "bilevel" not in format.holds:
        return replace(frame, bits=0)
    if "numbers" in format.holds or (dtype.kind == "u" and had <= most):
        return frame
    if dtype in (np.float16, np.float32) and "float" in format.holds:
        return frame

    shown, wanted = frame.levels.shown, np.uint8 if most == 8 else np.uint16
    values = shown.to_shown(frame.pixels)
    if shown == Range.of_type(dtype):
        what = "float values" if dtype.kind == "f" else f"{had} bits"
    else:
        what = f"values from {shown.low:.4g} to {shown.high:.4g}"
        if _is_linear_light(frame, values):
            values, what = values ** (1 / 2.2), f"{what}, taken for linear light,"
    notes.append(f"its {what} were scaled to {format.name}'s {most} bits")
    frame = frame.map(lambda samples: to_depth(samples, wanted))
    return replace(frame, pixels=from_float(values, np.dtype(wanted)), bits=0, measured=None)


def _is_linear_light(frame: Frame, values: np.ndarray) -> bool:
    undeclared = frame.pixels.dtype.kind == "f" and values.shape[2] == 3 and not (frame.tags.icc or frame.tags.cicp)
    was_found = frame.levels.shown != frame.levels.restored  # and not given by the user
    return undeclared and was_found and bool(np.median(values[::7, ::7]) < _LINEAR_MEDIAN)


def _fit_colour(name: str, frame: Frame, source: str, format: Format, notes: list[str]) -> Frame:
    tags = frame.tags
    if format.name != source:
        if tags.cicp and tags.cicp[1] in colour.HDR_TRANSFERS and "cicp" not in format.holds and not tags.icc:
            raise PolcliError(f"{name} is HDR, which {format.name} cannot show; use --format png, avif or heic.")
        if colour.NARROW_RANGE in tags.display:
            frame = colour.to_full_range(frame)
        cicp = tags.cicp if "cicp" in format.holds else None
        icc = tags.icc or (b"" if cicp else colour.implied_profile(tags))
        frame = replace(frame, tags=replace(tags, icc=icc, cicp=cicp, display={}))
    if "colour" in frame.tags.display:  # JPEG XL's own description, which is written back as it came
        return frame
    if format.name == "JPEG XL" and frame.tags.icc:
        notes.append("its colours were converted to sRGB, because polcli cannot write a profile into JPEG XL")
    if frame.is_cmyk:
        # Alpha is flattened in RGB, so only a format with alpha keeps such a picture's inks.
        keeps = "cmyk" in format.holds and (frame.alpha is None or "alpha" in format.holds)
        return frame if keeps else colour.cmyk_to_rgb(frame)
    stored_channels = frame.pixels.shape[2] if "grey" in format.holds else 3
    suits = format.name == source or colour.profile_channels(frame.tags.icc) == stored_channels
    return frame if "icc" in format.holds and suits else colour.to_srgb(frame)


def _fit_channels(frame: Frame, format: Format, notes: list[str]) -> Frame:
    dtype = frame.pixels.dtype
    if frame.alpha is not None and "alpha" not in format.holds:
        if to_float(frame.alpha.min()) < 1:
            flat = 1 + (to_float(frame.pixels) - 1) * to_float(frame.alpha)
            frame = replace(frame, pixels=from_float(flat, dtype))
            notes.append(f"it was put on white, because {format.name} has no transparency")
        frame = replace(frame, alpha=None)
    if frame.spare is not None and format.name != "TIFF":
        notes.append(f"its extra channels were left out, because {format.name} cannot hold them")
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
    marks = exif.colour_marks(tags.exif)
    if tags.dpi and "dpi" not in format.holds and tags.exif == exif.make(marks):
        tags = replace(tags, exif=exif.make(marks | exif.dpi_marks(tags.dpi)))
    return tags


def _alike(frames: list[Frame]) -> list[Frame]:
    """Pages may differ in kind, but the frames of an animation share the richest among them."""
    kinds = {(frame.pixels.shape[2], frame.pixels.itemsize, frame.alpha is not None, frame.bits) for frame in frames}
    if len(kinds) == 1:
        return frames
    channels, itemsize, has_alpha, _ = map(max, zip(*kinds, strict=True))
    alike = []
    for frame in frames:
        opaque = np.full((*frame.size, 1), 255, np.uint8) if has_alpha else None
        pixels = np.broadcast_to(frame.pixels, (*frame.size, channels))
        frame = replace(frame, pixels=pixels, alpha=opaque if frame.alpha is None else frame.alpha, bits=0)
        alike.append(frame.map(lambda samples: to_depth(samples, np.uint8 if itemsize == 1 else np.uint16)))
    return alike
