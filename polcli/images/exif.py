"""Edits to EXIF, made in place: writing it anew would move maker notes, whose offsets then break."""

import struct
from collections.abc import Iterator
from contextlib import suppress

from PIL import Image

PREFIX = b"Exif\0\0"
ORIENTATION = 0x0112
EXIF_IFD, GPS_IFD, INTEROP_IFD = 0x8769, 0x8825, 0xA005
_THUMBNAIL, _THUMBNAIL_LENGTH = 0x0201, 0x0202
_WIDTHS, _HEIGHTS = (0x0100, 0xA002), (0x0101, 0xA003)
_SHORT = 3


class _Editor:
    def __init__(self, exif: bytes) -> None:
        self.data = bytearray(exif)
        self.order = "<" if exif[:2] == b"II" else ">"

    def get(self, kind: str, at: int) -> int:
        return struct.unpack_from(self.order + kind, self.data, at)[0]

    def entries(self, directory: int) -> Iterator[tuple[int, str, int]]:
        """For each entry, its tag and the type and place of its value, taken as one integer."""
        for at in range(directory + 2, self.end(directory), 12):
            yield self.get("H", at), "H" if self.get("H", at + 2) == _SHORT else "I", at + 8

    def end(self, directory: int) -> int:
        return directory + 2 + 12 * self.get("H", directory)

    def values(self, directory: int) -> dict[int, int]:
        return {tag: self.get(kind, at) for tag, kind, at in self.entries(directory)}

    def replace(self, directory: int, values: dict[int, int]) -> None:
        for tag, kind, at in self.entries(directory):
            if tag in values:
                struct.pack_into(self.order + kind, self.data, at, values[tag])


def orientation(exif: bytes) -> int:
    """From 1 to 8. Damaged or absent EXIF counts as upright, as it does in viewers."""
    editor = _Editor(exif)
    with suppress(struct.error):
        for tag, kind, at in editor.entries(editor.get("I", 4)):
            if tag == ORIENTATION and 1 <= editor.get(kind, at) <= 8:
                return editor.get(kind, at)
    return 1


def refreshed(exif: bytes, height: int, width: int) -> bytes:
    """For upright pixels of this size, and without the thumbnail, which shows the old ones."""
    editor = _Editor(exif)
    values = {ORIENTATION: 1, **dict.fromkeys(_WIDTHS, width), **dict.fromkeys(_HEIGHTS, height)}
    with suppress(struct.error):  # damaged EXIF is passed on as it came
        main = editor.get("I", 4)
        editor.replace(main, values)
        if details := editor.values(main).get(EXIF_IFD):
            editor.replace(details, values)
    with suppress(struct.error):
        link = editor.end(editor.get("I", 4))
        if second := editor.get("I", link):
            editor.data[link : link + 4] = bytes(4)
            thumbnail = editor.values(second)
            start, length = thumbnail.get(_THUMBNAIL, 0), thumbnail.get(_THUMBNAIL_LENGTH, 0)
            if editor.data[start : start + 2] == b"\xff\xd8":
                after = editor.data[start + length :]
                editor.data[start:] = bytes(length) + after if after else b""
    return bytes(editor.data)


def make(values: dict[int, object]) -> bytes:
    exif = Image.Exif()
    exif.update(values)
    return exif.tobytes().removeprefix(PREFIX)
