"""WebP."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import imagecodecs
from PIL.WebPImagePlugin import WebPImageFile

from polcli.images import exif
from polcli.images.picture import Picture, cut_short
from polcli.images.pillow import (
    animation_options,
    frame_sizes,
    pillow_tags,
    read_frames,
    save_options,
    to_image,
)

_PICTURE_CHUNKS = (b"VP8X", b"ICCP", b"ANIM", b"ANMF", b"ALPH", b"VP8 ", b"VP8L")
_HAS_EXIF, _HAS_XMP = 8, 4
_TELLING_ZEROS = 64


def _chunks(data: bytes, at: int = 12) -> Iterator[tuple[bytes, bytes]]:
    while at + 8 <= len(data):
        length = int.from_bytes(data[at + 4 : at + 8], "little")
        yield data[at : at + 4], data[at + 8 : at + 8 + length]
        at += 8 + length + length % 2


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2)


def _coded(data: bytes, at: int = 12) -> Iterator[tuple[bytes, bytes]]:
    """The chunks that hold pixels, from all frames."""
    for name, content in _chunks(data, at):
        if name == b"ANMF":
            yield from _coded(content, 16)
        elif name in (b"VP8 ", b"VP8L"):
            yield name, content


def _check_whole(name: bytes, content: bytes) -> None:
    """A copy that broke off can leave zeros in place of the rest. A flat picture ends in zeros too, but needs them."""
    zeros = len(content) - len(content.rstrip(b"\0"))
    if zeros < _TELLING_ZEROS:
        return
    try:
        imagecodecs.webp_decode(_chunk(b"RIFF", b"WEBP" + _chunk(name, content[: -_TELLING_ZEROS // 4])))
    except imagecodecs.WebpError:
        return
    raise cut_short()


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    return frame_sizes(WebPImageFile(file))


def read(data: bytes) -> Picture:
    image = WebPImageFile(io.BytesIO(data))
    frames = read_frames(image, pillow_tags(image))
    coded = list(_coded(data))
    _check_whole(*coded[-1])
    lossless = all(name == b"VP8L" for name, _ in coded)
    return Picture(frames, "WebP", lossless, animated=len(frames) > 1, plays=image.info["loop"])


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    first = picture.frames[0]
    options = save_options(first.tags) | ({"lossless": True} if quality is None else {"quality": quality})
    if len(picture.frames) > 1:
        # A key frame would code the still parts anew, and they would flicker.
        options |= animation_options(picture.frames) | {"loop": picture.plays, "kmin": 0, "kmax": 0}
    to_image(first).save(file, "WEBP", exact=True, **options)


def strip(data: bytes) -> bytes:
    """The same coded pixels, with only the tags that say how to show them."""
    chunks = list(_chunks(data))
    essentials = exif.essentials(dict(chunks).get(b"EXIF", b"").removeprefix(exif.PREFIX))
    kept = [(name, content) for name, content in chunks if name in _PICTURE_CHUNKS]
    name, content = kept[0]
    if name == b"VP8X":
        flags = content[0] & ~(_HAS_XMP | _HAS_EXIF)
        if essentials:
            flags |= _HAS_EXIF
            kept.append((b"EXIF", essentials))
        kept[0] = name, bytes([flags]) + content[1:]
    return _chunk(b"RIFF", b"WEBP" + b"".join(_chunk(*each) for each in kept))
