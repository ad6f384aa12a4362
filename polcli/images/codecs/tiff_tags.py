"""A TIFF page's tags: those that it shares with EXIF, and a map's place on the earth."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from polcli.images import exif
from polcli.images.codecs import photoshop
from polcli.images.picture import Frame, Origin, Tags

_DESCRIPTION, _XMP, _IPTC, _PHOTOSHOP, _ICC = 270, 700, 33723, 34377, 34675
# The tags that EXIF shares with TIFF and that say nothing of how the pixels are stored.
_DESCRIPTIVE = (269, 270, 271, 272, 274, 285, 305, 306, 315, 316, 18246, 18249, 33432, *range(40091, 40096))
_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _NO_DATA = 33550, 33922, 34264, 42113
_GEO_KEYS, _RASTER_TYPE, _POINT = 34735, 1025, 2
_GEOTIFF = (_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _GEO_KEYS, 34736, 34737, 42112, _NO_DATA)
_SUB_DIRECTORIES = (exif.EXIF_IFD, exif.GPS_IFD)
_BYTE, _ASCII, _SHORT, _LONG, _UNDEFINED, _DOUBLE = 1, 2, 3, 4, 7, 12


def read_tags(page: Any, data: bytes) -> Tags:
    def raw(code: int) -> bytes:
        tag = page.tags.get(code)
        return data[tag.valueoffset : tag.valueoffset + tag.valuebytecount] if tag else b""

    found = Image.Exif()
    found.endian, found.bigtiff = page.parent.byteorder, page.parent.is_bigtiff
    found.load_from_fp(io.BytesIO(data), page.offset)
    values: dict[int, object] = {code: found[code] for code in _DESCRIPTIVE if code in found}
    if page.is_shaped or page.is_imagej or page.is_ome:
        values.pop(_DESCRIPTION, None)  # it describes the stack
    values |= {code: _sub_directory(found, code) for code in _SUB_DIRECTORIES if code in found}
    has_dpi = "XResolution" in page.tags and page.resolutionunit != tifffile.RESUNIT.NONE
    dpi = page.get_resolution(tifffile.RESUNIT.INCH) if has_dpi else (0, 0)
    private = photoshop.private_tags(raw(_PHOTOSHOP))
    if geo := {code: found[code] for code in _GEOTIFF if code in found}:
        private.append(("GeoTIFF", exif.make(geo)))
    return Tags(
        exif=exif.make(values),
        xmp=raw(_XMP).rstrip(b"\0"),
        iptc=raw(_IPTC),
        icc=raw(_ICC),
        dpi=dpi if all(0 < each < 65536 for each in dpi) else None,
        private=tuple(private),
    )


def no_data(page: Any) -> float | None:
    with suppress(TypeError, ValueError):
        return float(page.tags.valueof(_NO_DATA))
    return None


def _sub_directory(tags: Image.Exif, code: int) -> dict[int, Any]:
    directory = dict(tags.get_ifd(code))
    if exif.INTEROP_IFD in directory:
        directory[exif.INTEROP_IFD] = tags.get_ifd(exif.INTEROP_IFD)
    return directory


def _moved(geo: dict[int, Any], origin: Origin) -> dict[int, Any]:
    """So that each pixel of an enlarged or cropped map stays at its place on the earth."""
    if not origin.moves_pixels:
        return geo
    geo, scale = dict(geo), origin.scale
    keys = np.array(geo.get(_GEO_KEYS, ()), int)
    counts_centres = (_RASTER_TYPE, 0, 1, _POINT) in map(tuple, keys[: len(keys) // 4 * 4].reshape(-1, 4))
    # The new column and row 0, in the old ones.
    corner = (np.array([origin.left, origin.top]) - counts_centres * (scale - 1) / 2) / scale
    if _TIE_POINTS in geo:
        points = np.array(geo[_TIE_POINTS], float).reshape(-1, 6)  # column, row and 0; then x, y and z
        if _PIXEL_SCALE in geo:
            points[:, 3:5] += corner * geo[_PIXEL_SCALE][:2] * (1, -1)
        else:
            points[:, :2] -= corner
        points[:, :2] *= scale
        geo[_TIE_POINTS] = points.ravel()
    if _PIXEL_SCALE in geo:
        geo[_PIXEL_SCALE] = (*np.divide(geo[_PIXEL_SCALE][:2], scale), *geo[_PIXEL_SCALE][2:])
    if _TRANSFORMATION in geo:
        matrix = np.array(geo[_TRANSFORMATION], float).reshape(4, 4)
        matrix[:, 3] += matrix[:, :2] @ corner
        matrix[:, :2] /= scale
        geo[_TRANSFORMATION] = matrix.ravel()
    return geo


def extra_tags(frame: Frame) -> Iterator[tuple[int, int, int, Any]]:
    """Each as tifffile takes it: code, type, count, value."""
    tags = frame.tags
    private, found = dict(tags.private), exif.parsed(tags.exif)
    values = {code: found[code] for code in _DESCRIPTIVE if code in found}
    values |= _moved(dict(exif.parsed(private.get("GeoTIFF", b""))), frame.origin)
    if tags.text:
        lines = [text if keyword == "Comment" else f"{keyword}: {text}" for keyword, text in tags.text]
        description = "\n".join([values.get(_DESCRIPTION, ""), *lines]).strip()
        values[_DESCRIPTION] = description.encode(errors="replace").decode("latin-1")
    values |= {_XMP: tags.xmp, _IPTC: tags.iptc, _PHOTOSHOP: private.get(photoshop.NAME, b"")}
    for code, value in values.items():
        if isinstance(value, str):  # Pillow reads text as Latin-1, so this restores its bytes
            yield code, _ASCII, 0, value.encode("latin-1")
        elif not isinstance(value, bytes):
            numbers = np.atleast_1d(value)
            yield code, _DOUBLE if numbers.dtype.kind == "f" else _SHORT, len(numbers), numbers.tolist()
        elif value:
            yield code, _UNDEFINED if code == _IPTC else _BYTE, len(value), value
    # tifffile refuses to write pointers. These stand-ins sort in the same place, and `attach_exif` renames them.
    yield from ((code + 1, _LONG, 1, 0) for code in _SUB_DIRECTORIES if code in found)


def attach_exif(file: BinaryIO, frames: list[Frame]) -> None:
    """Append each page's EXIF and GPS directories, and point its stand-in tags at them."""
    with tifffile.TiffFile(file, offset=0) as tiff:
        pages: list[Any] = list(tiff.pages)
        places = [
            {code: page.tags[code + 1].offset for code in _SUB_DIRECTORIES if code + 1 in page.tags} for page in pages
        ]
    for frame, entries in zip(frames, places, strict=True):
        for code, entry in entries.items():
            directory = ImageFileDirectory_v2(prefix=b"II", group=code)
            directory.update(_sub_directory(exif.parsed(frame.tags.exif), code))
            file.write(bytes(file.seek(0, io.SEEK_END) % 2))
            start = file.tell()
            file.write(directory.tobytes(start))
            file.seek(entry)
            file.write(struct.pack("<HHII", code, _LONG, 1, start))
