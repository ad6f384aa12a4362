"""WebP."""

import io
from collections.abc import Iterator
from typing import BinaryIO

from PIL.WebPImagePlugin import WebPImageFile

from polcli.images import exif
from polcli.images.picture import Picture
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


def _chunks(data: bytes, at: int = 12) -> Iterator[tuple[bytes, bytes]]:
    while at + 8 <= len(data):
        length = int.from_bytes(data[at + 4 : at + 8], "little")
        yield data[at : at + 4], data[at + 8 : at + 8 + length]
        at += 8 + length + length % 2


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2)


def _is_lossy(data: bytes, at: int = 12) -> bool:
    return any(name == b"VP8 " or (name == b"ANMF" and _is_lossy(content, 16)) for name, content in _chunks(data, at))


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    return frame_sizes(WebPImageFile(file))


def read(data: bytes) -> Picture:
    image = WebPImageFile(io.BytesIO(data))
    frames = read_frames(image, pillow_tags(image))
    return Picture(frames, "WebP", not _is_lossy(data), animated=len(frames) > 1, plays=image.info["loop"])


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    first = picture.frames[0]
    options = save_options(first.tags) | ({"lossless": True} if quality is None else {"quality": quality})
    if len(picture.frames) > 1:
        options |= animation_options(picture.frames) | {"loop": picture.plays}
    to_image(first).save(file, "WEBP", exact=True, **options)


def strip(data: bytes) -> bytes:
    """The same coded pixels with no tags. Only the orientation stays."""
    chunks = list(_chunks(data))
    turn = exif.orientation(dict(chunks).get(b"EXIF", b"").removeprefix(exif.PREFIX))
    kept = [(name, content) for name, content in chunks if name in _PICTURE_CHUNKS]
    if kept[0][0] == b"VP8X":
        flags = kept[0][1][0] & ~(_HAS_XMP if turn > 1 else _HAS_XMP | _HAS_EXIF)
        kept[0] = (b"VP8X", bytes([flags]) + kept[0][1][1:])
        kept += [(b"EXIF", exif.make({exif.ORIENTATION: turn}))] * (turn > 1)
    return _chunk(b"RIFF", b"WEBP" + b"".join(_chunk(*each) for each in kept))
