"""JPEG."""

import io
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from polcli.images import exif, xmp
from polcli.images.picture import Frame, Picture, Tags, cut_short
from polcli.images.pillow import ATTACHMENT_LOST, pillow_tags, save_options, to_array, to_image

_APP1, _APP2, _APP13, _COMMENT, _SCAN = 0xE1, 0xE2, 0xED, 0xFE, 0xDA
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
_PHOTOSHOP = b"Photoshop 3.0\0"
_IPTC = 0x0404
_STALE_RESOURCES = (0x0409, 0x040C, 0x0422, 0x0423, 0x0424)  # thumbnails, and copies of EXIF and XMP
_DECODING_SEGMENTS = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")
_SEGMENT_BYTES = 65533
_MARKER = re.compile(rb"\xff([^\x00\xff\xd0-\xd8\x01])")


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each segment of the first image. A scan includes its coded data."""
    at = 2
    while (found := _MARKER.search(data, at)) and found[1] != b"\xd9":
        marker, start = found[1][0], found.start()
        at = found.end() + int.from_bytes(data[found.end() : found.end() + 2])
        if marker == _SCAN:
            at = following.start() if (following := _MARKER.search(data, at)) else len(data)
        yield marker, start, at


def _segment(marker: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def _resources(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The number, content and whole block of each Photoshop resource."""
    at = 0
    while data[at : at + 4] == b"8BIM" and at + 12 <= len(data):
        start = at + 6 + (data[at + 6] + 2) // 2 * 2 + 4
        length = int.from_bytes(data[start - 4 : start])
        end = start + length + length % 2
        yield (
            int.from_bytes(data[at + 4 : at + 6]),
            data[start : start + length],
            data[at:end].ljust(end - at, b"\0"),
        )
        at = end


def current_resources(data: bytes) -> bytes:
    """Photoshop's resources, such as clipping paths, without IPTC and those that describe the old pixels."""
    return b"".join(block for number, _, block in _resources(data) if number not in (_IPTC, *_STALE_RESOURCES))


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    image = JpegImageFile(file)
    sideways = exif.orientation(image.info.get("exif", b"").removeprefix(exif.PREFIX)) > 4
    return [image.size if sideways else image.size[::-1]]


def read(data: bytes) -> Picture:
    image = JpegImageFile(io.BytesIO(data))
    pixels = to_array(image)
    segments = list(_segments(data))
    end = segments[-1][2]
    if not _MARKER.search(data, end):
        raise cut_short()
    if (pixels[-1, -1] - np.uint8(127) < 2).all():
        # libjpeg paints grey where the data ran out before the end marker. If so, more data changes the result.
        longer = JpegImageFile(io.BytesIO(data[:end] + bytes(range(1, 255)) + b"\xff\xd9"))
        if not np.array_equal(to_array(longer), pixels):
            raise cut_short()

    def payloads(marker: int, prefix: bytes) -> list[bytes]:
        found = (data[start + 4 : stop] for each, start, stop in segments if each == marker)
        return [payload.removeprefix(prefix) for payload in found if payload.startswith(prefix)]

    photoshop = b"".join(payloads(_APP13, _PHOTOSHOP))
    packet, extended = b"".join(payloads(_APP1, _XMP)[:1]), payloads(_APP1, _EXTENDED_XMP)
    attached = xmp.names_attachment(packet + b"".join(extended))
    if attached and xmp.names_attachment(b"".join(extended)):
        packet, extended = xmp.without(packet, xmp.EXTENDED), []
    private = [("extended XMP", part) for part in extended]
    private += [("Photoshop data", kept)] if (kept := current_resources(photoshop)) else []
    tags = pillow_tags(
        image,
        xmp=packet,
        iptc=b"".join(content for number, content, _ in _resources(photoshop) if number == _IPTC),
        text=tuple(("Comment", text.decode(errors="surrogateescape")) for text in payloads(_COMMENT, b"")),
        private=tuple(private),
    )
    attached = attached or bool(payloads(_APP2, b"MPF\0")) or bool(re.search(b"ftyp|SEFT$", data[end:]))
    return Picture([Frame(pixels, tags=tags)], "JPEG", lossless=False, notes=[ATTACHMENT_LOST] * attached)


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    (frame,) = picture.frames
    tags = frame.tags
    segments = [(_APP1, exif.PREFIX + tags.exif)] * bool(tags.exif) + [(_APP1, _XMP + tags.xmp)] * bool(tags.xmp)
    segments += [(_APP1, _EXTENDED_XMP + part) for name, part in tags.private if name == "extended XMP"]
    photoshop = dict(tags.private).get("Photoshop data", b"")
    if tags.iptc:
        padded = tags.iptc + bytes(len(tags.iptc) % 2)
        photoshop = b"8BIM" + struct.pack(">HHI", _IPTC, 0, len(tags.iptc)) + padded + photoshop
    segments += [(_APP13, _PHOTOSHOP + photoshop[at : at + 65000]) for at in range(0, len(photoshop), 65000)]
    for keyword, text in tags.text:
        comment = (text if keyword == "Comment" else f"{keyword}: {text}").encode(errors="surrogateescape")
        segments += [(_COMMENT, comment[at : at + _SEGMENT_BYTES]) for at in range(0, len(comment), _SEGMENT_BYTES)]
    if any(len(payload) > _SEGMENT_BYTES for _, payload in segments):
        picture.notes.append("its EXIF or XMP is over JPEG's 64 KB and was left out")
    extra = b"".join(_segment(*each) for each in segments if len(each[1]) <= _SEGMENT_BYTES)
    options = save_options(Tags(icc=tags.icc, dpi=tags.dpi))
    to_image(frame).save(file, "JPEG", quality=quality, subsampling=0, extra=extra, **options)


def strip(data: bytes) -> bytes:
    """The same coded pixels with no tags and no attached images. Only the orientation stays."""
    kept = []
    for marker, start, end in _segments(data):
        payload = data[start + 4 : end]
        if marker < 0xE0 or (marker != _COMMENT and payload.startswith(_DECODING_SEGMENTS)):
            kept.append(data[start:end])
        elif payload.startswith(exif.PREFIX) and (turn := exif.orientation(payload[6:])) > 1:
            kept.append(_segment(_APP1, exif.PREFIX + exif.make({exif.ORIENTATION: turn})))
    return b"\xff\xd8" + b"".join(kept) + b"\xff\xd9"
