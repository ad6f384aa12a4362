"""JPEG."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from polcli.images import exif, xmp
from polcli.images.codecs import jpeg_attachments, photoshop
from polcli.images.codecs.jpeg_segments import (
    APP0,
    APP1,
    APP2,
    APP13,
    COMMENT,
    END,
    ISO_GAIN_MAP,
    MARKER,
    MOST_BYTES,
    START,
    XMP,
    payloads,
    segment,
    segments,
)
from polcli.images.picture import Frame, Picture, Tags, cut_short
from polcli.images.pillow import pillow_tags, save_options, to_array, to_image

_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
_PHOTOSHOP = b"Photoshop 3.0\0"
_JFIF = b"JFIF\0"
_DECODING_SEGMENTS = (_JFIF, b"ICC_PROFILE\0", b"Adobe", ISO_GAIN_MAP)


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    image = JpegImageFile(file)
    sideways = exif.orientation(image.info.get("exif", b"").removeprefix(exif.PREFIX)) > 4
    return [image.size if sideways else image.size[::-1]]


def _decoded(image: JpegImageFile, data: bytes) -> np.ndarray:
    """Pillow knows how inks are stored, but would hold a second copy of a large photo."""
    return to_array(image) if image.mode == "CMYK" else np.atleast_3d(imagecodecs.jpeg8_decode(data))


def _check_whole(data: bytes, end: int, pixels: np.ndarray) -> None:
    if not MARKER.search(data, end):
        raise cut_short()
    if (pixels[-1, -1] - np.uint8(127) < 2).all():
        # libjpeg paints grey where the data ran out before the end marker. If so, more data changes the result.
        longer = data[:end] + bytes(range(1, 255)) + END
        if not np.array_equal(_decoded(JpegImageFile(io.BytesIO(longer)), longer), pixels):
            raise cut_short()


def read(data: bytes) -> Picture:
    image = JpegImageFile(io.BytesIO(data))
    pixels, found = _decoded(image, data), list(segments(data))
    _check_whole(data, found[-1].end, pixels)
    attachments, lost = jpeg_attachments.read(data, found)

    resources = b"".join(payloads(found, APP13, _PHOTOSHOP))
    packet, extended = b"".join(payloads(found, APP1, XMP)[:1]), payloads(found, APP1, _EXTENDED_XMP)
    lost |= xmp.names_attachment(packet) and not attachments
    if xmp.names_attachment(b"".join(extended)):  # a depth map, or the picture before an effect
        packet, extended, lost = xmp.without(packet, xmp.EXTENDED), [], True
    tags = pillow_tags(
        image,
        xmp=packet,
        iptc=photoshop.iptc(resources),
        text=tuple(("Comment", text.decode(errors="surrogateescape")) for text in payloads(found, COMMENT, b"")),
        private=(*(("extended XMP", part) for part in extended), *photoshop.private_tags(resources)),
        display={"ISO gain map": b"".join(payloads(found, APP2, ISO_GAIN_MAP))},
    )
    notes = [jpeg_attachments.LOST] if lost else []
    return Picture([Frame(pixels, tags=tags)], "JPEG", lossless=False, attachments=attachments, notes=notes)


def _in_parts(marker: int, prefix: bytes, content: bytes) -> Iterator[tuple[int, bytes]]:
    room = MOST_BYTES - len(prefix)
    return ((marker, prefix + content[at : at + room]) for at in range(0, len(content), room))


def _tag_segments(tags: Tags, has_gain_map: bool) -> Iterator[tuple[int, bytes]]:
    if tags.exif:
        yield APP1, exif.PREFIX + tags.exif
    if tags.xmp:
        yield APP1, XMP + tags.xmp
    yield from ((APP1, _EXTENDED_XMP + part) for name, part in tags.private if name == "extended XMP")
    if has_gain_map and tags.display.get("ISO gain map"):
        yield APP2, ISO_GAIN_MAP + tags.display["ISO gain map"]
    resources = photoshop.iptc_resource(tags.iptc) + dict(tags.private).get(photoshop.NAME, b"")
    yield from _in_parts(APP13, _PHOTOSHOP, resources)
    for keyword, text in tags.text:
        comment = text if keyword == "Comment" else f"{keyword}: {text}"
        yield from _in_parts(COMMENT, b"", comment.encode(errors="surrogateescape"))


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    (frame,) = picture.frames
    extra = b""
    for marker, payload in _tag_segments(frame.tags, any(each.kind == "gain map" for each in picture.attachments)):
        if len(payload) > MOST_BYTES:
            picture.notes.append("its EXIF or XMP is over JPEG's 64 KB and was left out")
        else:
            extra += segment(marker, payload)
    primary, options = io.BytesIO(), save_options(Tags(icc=frame.tags.icc, dpi=frame.tags.dpi))
    to_image(frame).save(primary, "JPEG", quality=quality, subsampling=0, extra=extra, **options)
    file.write(jpeg_attachments.attached(primary.getvalue(), picture.attachments))


def strip(data: bytes) -> bytes:
    """The same coded pixels and gain map, with only the tags that say how to show them."""
    found = list(segments(data))
    attachments, _ = jpeg_attachments.read(data, found)
    gain_maps = [jpeg_attachments.stripped(each) for each in attachments if each.kind == "gain map"]
    has_dpi = any(header[2:3] != b"\0" for header in payloads(found, APP0, _JFIF))
    kept = [START]
    for marker, payload, start, end in found:
        if marker < APP0 or (marker != COMMENT and payload.startswith(_DECODING_SEGMENTS)):
            kept.append(data[start:end])
        elif payload.startswith(exif.PREFIX):
            if essentials := exif.essentials(payload.removeprefix(exif.PREFIX), with_dpi=not has_dpi):
                kept.append(segment(APP1, exif.PREFIX + essentials))
        elif payload.startswith(XMP) and (packet := xmp.only_gain_map(payload, sum(len(x.data) for x in gain_maps))):
            kept.append(segment(APP1, XMP + packet))
    return jpeg_attachments.attached(b"".join([*kept, END]), gain_maps)
