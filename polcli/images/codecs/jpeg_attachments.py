"""What phones put behind a JPEG: further pictures, which an index (MPF) lists, and then a motion clip."""

import io
import struct
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from polcli.images import exif
from polcli.images.codecs.jpeg_segments import (
    APP0,
    APP1,
    APP2,
    END,
    ISO_GAIN_MAP,
    MARKER,
    START,
    XMP,
    Segment,
    segment,
    segments,
)
from polcli.images.picture import Attachment, Frame, turn_upright
from polcli.images.pillow import to_array

LOST = "a depth map or other attached picture was left out"
_INDEX = b"MPF\0"
_VERSION, _COUNT, _ENTRIES = 0xB000, 0xB001, 0xB002
_PRIMARY, _PREVIEW = 0x030000, 0x01  # a picture's type, and the first of the three bytes of a preview's
_GAIN_MAP_SIGNS = (b"hdrgm:", b"HDRGainMap", b"hdrgainmap", ISO_GAIN_MAP)
_QUALITY = 95


def _indexed(found: list[Segment]) -> Iterator[tuple[int, int, int]]:
    """The type, start and end of each picture but the first."""
    for index in (each for each in found if each.marker == APP2 and each.payload.startswith(_INDEX)):
        table = index.payload[len(_INDEX) :]
        entries = exif.value(table, _ENTRIES)
        if not isinstance(entries, bytes) or len(entries) % 16:
            continue
        base = index.end - len(table)
        for flags, size, offset in struct.iter_unpack("<III4x" if table[:2] == b"II" else ">III4x", entries[16:]):
            yield flags & 0xFFFFFF, base + offset, base + offset + size


def _is_whole(picture: bytes) -> bool:
    found = list(segments(picture))
    return picture.startswith(START) and bool(found and MARKER.search(picture, found[-1].end))


def _tags_of(picture: bytes) -> list[Segment]:
    return [each for each in segments(picture) if each.marker in (APP1, APP2) and not each.payload.startswith(_INDEX)]


def read(data: bytes, found: list[Segment]) -> tuple[tuple[Attachment, ...], bool]:
    """The attachments, and whether there was another that cannot be kept."""
    attachments: list[Attachment] = []
    lost, end = False, found[-1].end + len(END)
    names_gain_map = any(b"hdrgm:" in each.payload for each in found if each.marker == APP1)
    for code, start, stop in _indexed(found):
        picture = data[start:stop]
        if start < found[-1].end or not _is_whole(picture):
            lost = True
            continue
        end = max(end, stop)
        if code >> 16 == _PREVIEW:  # it shows the old pixels
            continue
        is_first_named = names_gain_map and not attachments
        if is_first_named or any(sign in each.payload for each in _tags_of(picture) for sign in _GAIN_MAP_SIGNS):
            attachments.append(Attachment("gain map", picture, code))
        else:
            attachments.append(Attachment("second picture", picture, code))

    # A clip is found from the file's end, so all that follows the pictures is kept as one piece.
    rest = data[end:]
    clip = rest.find(b"ftyp") - 4
    lost |= rest.startswith(START) or (clip < 0 and rest.endswith(b"SEFT") and START + b"\xff" in rest)
    if clip >= 0:
        attachments.append(Attachment("motion clip", rest[clip:] if rest.startswith(START) else rest))
    return tuple(attachments), lost


def following(attachment: Attachment, frame: Frame, strip: bool) -> Attachment:
    """An attached picture, turned and cut as the frame was."""
    orientation, uncropped, top, left, _ = frame.origin
    if orientation == 1 and not uncropped:
        return stripped(attachment) if strip else attachment
    samples = turn_upright(to_array(JpegImageFile(io.BytesIO(attachment.data))), orientation)
    image = Image.fromarray(np.ascontiguousarray(samples[..., 0] if samples.shape[2] == 1 else samples))
    if uncropped:
        down, across = np.divide(samples.shape[:2], uncropped)
        height, width = frame.size[0] * down, frame.size[1] * across
        right, bottom = min(image.width, left * across + width), min(image.height, top * down + height)
        size = max(1, round(width)), max(1, round(height))
        image = image.resize(size, Image.Resampling.BICUBIC, (left * across, top * down, right, bottom))
    # Its EXIF would turn it again.
    tags = [each for each in _tags_of(attachment.data) if not each.payload.startswith(exif.PREFIX)]
    file = io.BytesIO()
    image.save(file, "JPEG", quality=_QUALITY, subsampling=0, extra=b"".join(segment(*each[:2]) for each in tags))
    return attachment._replace(data=file.getvalue())


def stripped(gain_map: Attachment) -> Attachment:
    """Its XMP stays, because that says how to apply it."""
    needed = (b"JFIF\0", b"Adobe", b"ICC_PROFILE\0", XMP, ISO_GAIN_MAP)
    kept = [each for each in segments(gain_map.data) if each.marker < APP0 or each.payload.startswith(needed)]
    return gain_map._replace(data=START + b"".join(gain_map.data[each.start : each.end] for each in kept) + END)


def attached(primary: bytes, attachments: Sequence[Attachment]) -> bytes:
    """The whole file, with a new index."""
    pictures = [each for each in attachments if each.kind != "motion clip"]
    behind = b"".join(each.data for each in attachments)
    if not pictures:
        return primary + behind
    count = 1 + len(pictures)
    table = struct.pack(">4sIH", b"MM\0*", 8, 3) + struct.pack(">HHI4s", _VERSION, 7, 4, b"0100")
    table += struct.pack(">HHII", _COUNT, 4, 1, count) + struct.pack(">HHII4x", _ENTRIES, 7, 16 * count, 50)
    at = next(each.start for each in segments(primary) if each.marker < APP0)
    before_table = len(segment(APP2, _INDEX))
    primary_bytes = len(primary) + before_table + len(table) + 16 * count
    table += struct.pack(">III4x", _PRIMARY, primary_bytes, 0)
    offset = primary_bytes - at - before_table  # counted from the table's start
    for each in pictures:
        table += struct.pack(">III4x", each.code, len(each.data), offset)
        offset += len(each.data)
    return primary[:at] + segment(APP2, _INDEX + table) + primary[at:] + behind
