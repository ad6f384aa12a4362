"""The container of HEIC, AVIF and JPEG XL (ISO base media), for what their libraries cannot do."""

import io
import re
import struct
from collections.abc import Iterator

from polcli.images import exif
from polcli.images.colour import SRGB
from polcli.images.picture import Attachment, cut_short

GAIN_MAP_LOST = "its gain map or depth map was left out, because the library that writes this format cannot add one"
_UNSPECIFIED = 2
_CODED_ITEMS = (b"hvc1", b"av01")
_TELLING_ZEROS = bytes(16)  # neither HEVC nor AV1 ends a picture with these
_PICTURE_BOXES = (b"ftyp", b"meta", b"mdat", b"moov")
_EMPTY_EXIF = b"MM\0*\0\0\0\x08" + bytes(6)
_EMPTY_XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"/>'


def boxes(data: bytes, at: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """The name of each box, and the start and end of its content."""
    while at + 8 <= end:
        size, header = int.from_bytes(data[at : at + 4]), 8
        if size == 1:
            size, header = int.from_bytes(data[at + 8 : at + 16]), 16
        size = size or end - at
        yield data[at + 4 : at + 8], at + header, at + size
        at += max(size, 8)


def box(name: bytes, content: bytes) -> bytes:
    return (len(content) + 8).to_bytes(4) + name + content


def _meta(data: bytes) -> dict[bytes, tuple[int, int]]:
    for name, start, end in boxes(data, 0, len(data)):
        if name == b"meta":
            return {name: (start, end) for name, start, end in boxes(data, start + 4, end)}
    return {}


def _colour_places(data: bytes) -> list[int]:
    """Where the primaries of each colour description are. An animation has one more, in its track."""
    regions = [_meta(data).get(b"iprp", (0, 0))]
    regions += [(start, end) for name, start, end in boxes(data, 0, len(data)) if name == b"moov"]
    return [found.end() for region in regions for found in re.compile(b"colrnclx").finditer(data, *region)]


def colour(data: bytes) -> tuple[tuple[int, int] | None, bool]:
    """The primaries and transfer function unless they are sRGB's, and whether RGB is coded as it is."""
    if not (places := _colour_places(data)):
        return None, False
    primaries, transfer, matrix = struct.unpack_from(">HHH", data, places[0])
    cicp = (
        SRGB[0] if primaries == _UNSPECIFIED else primaries,
        SRGB[1] if transfer == _UNSPECIFIED else transfer,
    )
    return None if cicp == SRGB else cicp, matrix == 0


def with_colour(data: bytes, cicp: tuple[int, int]) -> bytes:
    edited = bytearray(data)
    for at in _colour_places(data):
        struct.pack_into(">HH", edited, at, *cicp)
    return bytes(edited)


def _primary_properties(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    meta = _meta(data)
    if b"pitm" not in meta:
        return
    primary = int.from_bytes(data[meta[b"pitm"][0] + 4 : meta[b"pitm"][1]])
    parts = {name: (start, end) for name, start, end in boxes(data, *meta[b"iprp"])}
    properties, links = list(boxes(data, *parts[b"ipco"])), io.BytesIO(data[slice(*parts[b"ipma"])])
    version, _, _, flags = links.read(4)
    width = 2 if flags & 1 else 1
    for _ in range(int.from_bytes(links.read(4))):
        item, count = int.from_bytes(links.read(4 if version else 2)), links.read(1)[0]
        numbers = [int.from_bytes(links.read(width)) % (1 << 8 * width - 1) for _ in range(count)]
        if item == primary:
            yield from (properties[number - 1] for number in numbers if number)


def aperture(data: bytes, height: int, width: int) -> tuple[slice, slice]:
    """The rows and columns of the coded picture that are to be shown. Viewers ignore a crop that does not fit."""
    for start in (start for name, start, _ in _primary_properties(data) if name == b"clap"):
        fractions = struct.iter_unpack(">iI", data[start : start + 32])
        across, down, right, lower = (numerator / (denominator or 1) for numerator, denominator in fractions)
        top, left = round(lower + (height - down) / 2), round(right + (width - across) / 2)
        bottom, end = top + round(down), left + round(across)
        if 0 <= top < bottom <= height and 0 <= left < end <= width:
            return slice(top, bottom), slice(left, end)
    return slice(0, height), slice(0, width)


def motion_clip(data: bytes) -> tuple[Attachment, ...]:
    found = (data[start:end] for name, start, end in boxes(data, 0, len(data)) if name == b"mpvd")
    return tuple(Attachment("motion clip", box(b"mpvd", content)) for content in found)


def check_whole(data: bytes) -> None:
    """A copy that broke off can leave zeros in place of the rest, which the decoders take for a picture."""
    types, top = _item_types(data), {name: end for name, _, end in boxes(data, 0, len(data))}
    ends = [start + length for item, start, length in extents(data) if types.get(item) in _CODED_ITEMS]
    if b"moov" in top:
        ends.append(top.get(b"mdat", 0))
    if any(data.endswith(_TELLING_ZEROS, 0, end) for end in ends):
        raise cut_short()


def _item_types(data: bytes) -> dict[int, bytes]:
    start, end = _meta(data).get(b"iinf", (0, 0))
    types = {}
    for _, at, _ in boxes(data, start + (8 if data[start] else 6), end):
        width = 4 if data[at] > 2 else 2
        types[int.from_bytes(data[at + 4 : at + 4 + width])] = data[at + 6 + width : at + 10 + width]
    return types


def has_gain_map(data: bytes) -> bool:
    return b"tmap" in _item_types(data).values()


def extents(data: bytes) -> Iterator[tuple[int, int, int]]:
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


def _only_of_gain_map(packet: bytes) -> bool:
    """Whether XMP says how to apply Apple's gain map, and nothing else."""
    prefixes = set(re.findall(rb"xmlns:(\w+)", packet))
    return b"HDRGainMap" in prefixes and prefixes <= {b"x", b"rdf", b"HDRGainMap", b"apdi"}


def strip(data: bytes) -> bytes:
    """The same coded pixels, with tags and attachments blanked where they stand so that no offset moves."""
    blanked, types = bytearray(data), _item_types(data)
    for item, start, length in extents(data):
        old = data[start : start + length]
        if types.get(item) == b"Exif":
            essentials = exif.essentials(old[4 + int.from_bytes(old[:4]) :])
            new = bytes(4) + essentials if 0 < len(essentials) <= length - 4 else bytes(4) + _EMPTY_EXIF
            blanked[start : start + length] = new.ljust(length, b"\0")[:length]
        elif types.get(item) == b"mime" and not _only_of_gain_map(old):
            blanked[start : start + length] = _EMPTY_XMP.ljust(length)[:length]
        elif types.get(item) in (b"uri ", b"iptc"):
            blanked[start : start + length] = bytes(len(old))
    for name, start, end in boxes(data, 0, len(data)):
        if name not in _PICTURE_BOXES:
            blanked[start:end] = bytes(len(data[start:end]))
    return bytes(blanked)
