"""Reading and editing EXIF. Edits are made in place: writing it anew would move maker notes, whose offsets break."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from PIL import Image

PREFIX = b"Exif\0\0"
ORIENTATION = 0x0112
EXIF_IFD, GPS_IFD, INTEROP_IFD = 0x8769, 0x8825, 0xA005
_THUMBNAILS = ((0x0201, 0x0202), (0x0111, 0x0117))  # the tags of its start and length, as JPEG and as plain samples
_X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT, _INCH, _CENTIMETRE = 282, 283, 296, 2, 3
_COLOUR_SPACE, _ADOBE_RGB, _UNCALIBRATED, _INTEROP_INDEX = 0xA001, 2, 0xFFFF, 1
_EXPOSURE_TIME = 0x829A
# From a JPEG's start to its end. Some makers spoil the first byte, and some cut the picture short.
_PREVIEW = re.compile(rb".\xd8\xff[\xc0\xc4\xdb\xdd\xe0-\xef\xfe].*?\xff\xda.*?(?:\xff\xd9|\Z)", re.DOTALL)
_WIDTHS, _HEIGHTS = (0x0100, 0xA002), (0x0101, 0xA003)
_RESOLUTIONS = (_X_RESOLUTION, _Y_RESOLUTION, 0xA20E, 0xA20F)
_SHORT, _RATIONAL = 3, 5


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
    """For upright pixels of this size, and without the thumbnail and the maker's previews, which show the old ones."""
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
            for start_tag, length_tag in _THUMBNAILS:
                start, length = thumbnail.get(start_tag, 0), thumbnail.get(length_tag, 0)
                if start > second and length:
                    after = editor.data[start + length :]
                    editor.data[start:] = bytes(length) + after if after else b""
    return _PREVIEW.sub(lambda preview: bytes(len(preview[0])), bytes(editor.data))


def enlarged(exif: bytes, scale: int) -> bytes:
    """With `scale` times as many pixels to the inch, on paper and on the sensor."""
    editor, done = _Editor(exif), set()
    with suppress(struct.error):
        main = editor.get("I", 4)
        for directory in filter(None, (main, editor.values(main).get(EXIF_IFD))):
            for tag, _, at in editor.entries(directory):
                if tag in _RESOLUTIONS and editor.get("H", at - 6) == _RATIONAL and editor.get("I", at) not in done:
                    done.add(place := editor.get("I", at))  # two tags may share one value
                    ratio = editor.get("I", place) * scale, editor.get("I", place + 4)
                    shift = max(0, ratio[0].bit_length() - 32)
                    struct.pack_into(editor.order + "II", editor.data, place, *(each >> shift for each in ratio))
    return bytes(editor.data)


def make(values: dict[int, Any]) -> bytes:
    """Nothing, if there are no values. A directory's value is a dictionary."""
    exif = Image.Exif()
    exif.update(values)
    return exif.tobytes().removeprefix(PREFIX) if values else b""


def parsed(exif: bytes) -> Image.Exif:
    tags = Image.Exif()
    tags.load(exif)
    return tags


def value(exif: bytes, tag: int, directory: int | None = None) -> Any:
    """None if it is absent or damaged."""
    with suppress(Exception):  # Pillow has no one exception for damaged tags
        tags = parsed(exif)
        return (tags.get_ifd(directory) if directory else tags).get(tag)
    return None


def is_from_camera(exif: bytes) -> bool:
    return value(exif, _EXPOSURE_TIME, EXIF_IFD) is not None


def dpi(exif: bytes) -> tuple[float, float] | None:
    per_inch = {None: 1, _INCH: 1, _CENTIMETRE: 2.54}.get(value(exif, _RESOLUTION_UNIT), 0)
    with suppress(TypeError, ValueError):
        across, down = (float(value(exif, tag)) * per_inch for tag in (_X_RESOLUTION, _Y_RESOLUTION))
        if 0 < across < 65536 and 0 < down < 65536:
            return across, down
    return None


def dpi_marks(dpi: tuple[float, float] | None) -> dict[int, Any]:
    return {_X_RESOLUTION: dpi[0], _Y_RESOLUTION: dpi[1], _RESOLUTION_UNIT: _INCH} if dpi else {}


def colour_marks(exif: bytes) -> dict[int, Any]:
    """The tags by which a camera says Adobe RGB without embedding a profile; nothing if it does not."""
    space = value(exif, _COLOUR_SPACE, EXIF_IFD)
    if space == _ADOBE_RGB:
        return {EXIF_IFD: {_COLOUR_SPACE: space}}
    if value(exif, _INTEROP_INDEX, INTEROP_IFD) == "R03":
        return {EXIF_IFD: {_COLOUR_SPACE: _UNCALIBRATED, INTEROP_IFD: {_INTEROP_INDEX: "R03"}}}
    return {}


def essentials(exif: bytes, with_dpi: bool = True) -> bytes:
    """Only what is needed to show the same coded pixels rightly: their turn, size on paper and colours."""
    values = colour_marks(exif) | dpi_marks(dpi(exif) if with_dpi else None)
    if orientation(exif) > 1:
        values[ORIENTATION] = orientation(exif)
    return make(values)
