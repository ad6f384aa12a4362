"""Photoshop's resources, in which JPEG and TIFF files keep IPTC and clipping paths."""

import struct
from collections.abc import Iterator

NAME = "Photoshop data"  # of the private tag
_IPTC, _RESOLUTION = 0x0404, 0x03ED
_STALE = (0x0409, 0x040C, 0x0422, 0x0423, 0x0424)  # thumbnails, and copies of EXIF and XMP


def _resources(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The number, content and whole block of each."""
    at = 0
    while data[at : at + 4] == b"8BIM" and at + 12 <= len(data):
        start = at + 6 + (data[at + 6] + 2) // 2 * 2 + 4
        length = int.from_bytes(data[start - 4 : start])
        end = start + length + length % 2
        yield int.from_bytes(data[at + 4 : at + 6]), data[start : start + length], data[at:end].ljust(end - at, b"\0")
        at = end


def iptc(data: bytes) -> bytes:
    return b"".join(content for number, content, _ in _resources(data) if number == _IPTC)


def private_tags(data: bytes) -> list[tuple[str, bytes]]:
    """All but IPTC and what describes the old pixels."""
    kept = b"".join(block for number, _, block in _resources(data) if number not in (_IPTC, *_STALE))
    return [(NAME, kept)] if kept else []


def enlarged(data: bytes, scale: int) -> bytes:
    """Photoshop trusts its own resolution above the file's."""
    blocks = []
    for number, content, block in _resources(data):
        if number == _RESOLUTION and len(content) == 16:
            across, units, down, more = struct.unpack(">I4sI4s", content)
            across, down = (min(each * scale, 2**32 - 1) for each in (across, down))
            block = block[:-16] + struct.pack(">I4sI4s", across, units, down, more)
        blocks.append(block)
    return b"".join(blocks)


def iptc_resource(content: bytes) -> bytes:
    if not content:
        return b""
    return b"8BIM" + struct.pack(">HHI", _IPTC, 0, len(content)) + content + bytes(len(content) % 2)
