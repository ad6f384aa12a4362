"""The segments that a JPEG file is made of."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

APP0, APP1, APP2, APP13, COMMENT, SCAN = 0xE0, 0xE1, 0xE2, 0xED, 0xFE, 0xDA
START, END = b"\xff\xd8", b"\xff\xd9"
XMP = b"http://ns.adobe.com/xap/1.0/\0"
ISO_GAIN_MAP = b"urn:iso:std:iso:ts:21496:-1\0"
MOST_BYTES = 65533
MARKER = re.compile(rb"\xff([^\x00\xff\xd0-\xd8\x01])")


class Segment(NamedTuple):
    marker: int
    payload: bytes
    start: int
    end: int  # a scan ends after its coded data


def segments(data: bytes) -> Iterator[Segment]:
    """Those of the first image."""
    at = len(START)
    while (found := MARKER.search(data, at)) and found[0] != END:
        marker, at = found[1][0], found.end() + int.from_bytes(data[found.end() : found.end() + 2])
        payload = data[found.end() + 2 : at]
        if marker == SCAN:
            at = following.start() if (following := MARKER.search(data, at)) else len(data)
        yield Segment(marker, payload, found.start(), at)


def payloads(found: list[Segment], marker: int, prefix: bytes) -> list[bytes]:
    return [each.payload[len(prefix) :] for each in found if each.marker == marker and each.payload.startswith(prefix)]


def segment(marker: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload
