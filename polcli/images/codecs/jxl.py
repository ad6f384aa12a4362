"""JPEG XL. imagecodecs codes the pixels; their colours and the tags around them are handled here."""

from dataclasses import replace
from typing import Any, BinaryIO

import imagecodecs
import numpy as np

from polcli.devices import usable_cores
from polcli.images import colour, exif
from polcli.images.codecs import jpeg
from polcli.images.codecs.boxes import box, boxes
from polcli.images.codecs.jxl_header import colour_bits, read_header, with_colour
from polcli.images.picture import Frame, Picture, Tags, Unreadable
from polcli.images.samples import rescale_bits, unpremultiplied

CODESTREAM, CONTAINER = b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n"


def _unpacked(data: bytes) -> dict[bytes, bytes]:
    """The content of each kind of box. The codestream is under jxlc, however it was stored."""
    if data.startswith(CODESTREAM):
        return {b"jxlc": data}
    found, parts = {}, []
    for name, start, end in boxes(data, 0, len(data)):
        if name == b"jxlp":
            parts.append(data[start + 4 : end])
        elif name == b"brob":
            found[data[start : start + 4]] = bytes(imagecodecs.brotli_decode(data[start + 4 : end]))
        else:
            found[name] = data[start:end]
    return {b"jxlc": b"".join(parts)} | found


def _packed(codestream: bytes, level: bytes | None, tags: Tags) -> bytes:
    contents = {b"jxll": level, b"Exif": tags.exif and bytes(4) + tags.exif, b"xml ": tags.xmp, b"jxlc": codestream}
    packed = (box(name, content) for name, content in contents.items() if content)
    return CONTAINER + box(b"ftyp", b"jxl \0\0\0\0jxl ") + b"".join(packed)


def _exif(found: dict[bytes, bytes]) -> bytes:
    content = found.get(b"Exif", b"")
    return content[4 + int.from_bytes(content[:4]) :]


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    header = read_header(_unpacked(file.read())[b"jxlc"])
    return [header.size[::-1] if header.orientation > 4 else header.size]


def read(data: bytes) -> Picture:
    found = _unpacked(data)
    if b"jbrd" in found:  # a JPEG that was packed without loss, and can be had back with its profile
        return replace(
            jpeg.read(bytes(imagecodecs.jpegxl_decode_jpeg(data, numthreads=1))), format="JPEG XL", attachments=()
        )
    header = read_header(found[b"jxlc"])
    if header.has_profile:
        raise Unreadable("is a JPEG XL with an ICC profile, which polcli cannot read; convert it to PNG with djxl.")
    samples = imagecodecs.jpegxl_decode(data)  # upright, whatever its EXIF says
    if header.bits:
        samples = rescale_bits(samples, header.bits, 8 * samples.itemsize)
    tags = Tags(
        exif=exif.refreshed(_exif(found), *samples.shape[:2]),
        xmp=found.get(b"xml ", b""),
        icc=header.icc,
        cicp=header.cicp,
        display={"colour": header.colour} if header.icc else {},
    )
    frame = Frame.split(samples, tags, bits=header.bits if 8 < header.bits < 16 else 0)
    if header.premultiplied and frame.alpha is not None:
        frame = replace(frame, pixels=unpremultiplied(frame.pixels, frame.alpha))
    notes = ["its gain map was left out, because polcli cannot write one into JPEG XL"] if b"jhgm" in found else []
    return Picture([frame], "JPEG XL", lossless=not header.lossy, notes=notes)


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    (frame,) = picture.frames
    samples, tags = frame.samples(), frame.tags
    is_grey = frame.pixels.shape[2] == 1
    options: dict[str, Any] = {"planar": False, "numthreads": usable_cores()}
    # imagecodecs calls 8 bits sRGB and all else linear. Only without loss can that label be put right afterwards.
    is_plain = samples.dtype == np.uint8 and not tags.cicp and "colour" not in tags.display
    if quality and is_plain:
        found = _unpacked(bytes(imagecodecs.jpegxl_encode(samples, quality, **options)))
        codestream = found[b"jxlc"]
    else:
        if quality:
            picture.notes.append("it was stored without loss, because polcli's lossy JPEG XL is only 8-bit sRGB")
        found = _unpacked(bytes(imagecodecs.jpegxl_encode(samples, lossless=True, **options)))
        description = tags.display.get("colour") or colour_bits(tags.cicp or colour.SRGB, is_grey)
        codestream = with_colour(found[b"jxlc"], description)
    file.write(_packed(codestream, found.get(b"jxll"), tags))


def strip(data: bytes) -> bytes:
    """The same coded pixels, with only the tags that say how to show them."""
    found = _unpacked(data)
    return _packed(found[b"jxlc"], found.get(b"jxll"), Tags(exif=exif.essentials(_exif(found))))
