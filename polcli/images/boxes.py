"""The container of HEIC and AVIF (ISO base media), for what their libraries cannot do."""

import io
from collections.abc import Iterator

from polcli.images import exif

_UNSPECIFIED, _SRGB = 2, (1, 13)
_PICTURE_BOXES = (b"ftyp", b"meta", b"mdat", b"moov")
_EMPTY_XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"/>'


def _boxes(data: bytes, at: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """The name of each box, and the start and end of its content."""
    while at + 8 <= end:
        size, header = int.from_bytes(data[at : at + 4]), 8
        if size == 1:
            size, header = int.from_bytes(data[at + 8 : at + 16]), 16
        size = size or end - at
        yield data[at + 4 : at + 8], at + header, at + size
        at += max(size, 8)


def _meta(data: bytes) -> dict[bytes, tuple[int, int]]:
    for name, start, end in _boxes(data, 0, len(data)):
        if name == b"meta":
            return {name: (start, end) for name, start, end in _boxes(data, start + 4, end)}
    return {}


def _colour_box(data: bytes) -> int | None:
    """Where the first colour description's primaries are."""
    found = data.find(b"colrnclx", *_meta(data).get(b"iprp", (0, 0)))
    return found + 8 if found >= 0 else None


def colour(data: bytes) -> tuple[tuple[int, int] | None, bool]:
    """The primaries and transfer function unless they are sRGB's, and whether RGB is coded as it is."""
    if (at := _colour_box(data)) is None:
        return None, False
    primaries, transfer, matrix = (int.from_bytes(data[each : each + 2]) for each in range(at, at + 6, 2))
    cicp = (
        _SRGB[0] if primaries == _UNSPECIFIED else primaries,
        _SRGB[1] if transfer == _UNSPECIFIED else transfer,
    )
    return None if cicp == _SRGB else cicp, matrix == 0


def with_colour(data: bytes, cicp: tuple[int, int] | None) -> bytes:
    if not cicp or (at := _colour_box(data)) is None:
        return data
    return data[:at] + cicp[0].to_bytes(2) + cicp[1].to_bytes(2) + data[at + 4 :]


def _item_types(data: bytes) -> dict[int, bytes]:
    start, end = _meta(data).get(b"iinf", (0, 0))
    types = {}
    for _, at, _ in _boxes(data, start + (8 if data[start] else 6), end):
        width = 4 if data[at] > 2 else 2
        types[int.from_bytes(data[at + 4 : at + 4 + width])] = data[at + 6 + width : at + 10 + width]
    return types


def has_gain_map(data: bytes) -> bool:
    return b"tmap" in _item_types(data).values()


def _extents(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The item, start and length of each stretch of data."""
    meta = _meta(data)
    table = io.BytesIO(data[slice(*meta.get(b"iloc", (0, 0)))])

    def number(width: int) -> int:
        return int.from_bytes(table.read(width))

    version = number(4) >> 24
    (offset_width, length_width), (base_width, index_width) = divmod(number(1), 16), divmod(number(1), 16)
    wide = 4 if version == 2 else 2
    for _ in range(number(wide)):
        item, inline, _ = number(wide), version and number(2) & 15 == 1, number(2)
        base = number(base_width) + (meta[b"idat"][0] if inline else 0)
        for _ in range(number(2)):
            number(index_width if version else 0)
            yield item, base + number(offset_width), number(length_width)


def strip(data: bytes) -> bytes:
    """The same coded pixels, with tags and attachments blanked where they stand so that no offset moves."""
    blanked, types = bytearray(data), _item_types(data)
    empty = {
        b"Exif": (bytes(4) + exif.make({}), b"\0"),
        b"mime": (_EMPTY_XMP, b" "),
        b"uri ": (b"", b"\0"),
        b"iptc": (b"", b"\0"),
    }
    for item, start, length in _extents(data):
        if types.get(item) in empty:
            content, filler = empty[types[item]]
            blanked[start : start + length] = content.ljust(length, filler)[:length]
    for name, start, end in _boxes(data, 0, len(data)):
        if name not in _PICTURE_BOXES:
            blanked[start:end] = bytes(len(data[start:end]))
    return bytes(blanked)
