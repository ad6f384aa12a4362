"""TIFF: every page, at any depth."""

import io
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from polcli.images import exif
from polcli.images.jpeg import current_resources
from polcli.images.picture import (
    Frame,
    Picture,
    Tags,
    Unreadable,
    cut_short,
    from_float,
    full_scale,
    rescale_bits,
    to_float,
)

_XMP, _IPTC, _PHOTOSHOP, _ICC, _DESCRIPTION, _LAYERS, _DNG_VERSION = (
    700,
    33723,
    34377,
    34675,
    270,
    37724,
    50706,
)
# The tags that EXIF shares with TIFF and that say nothing of how the pixels are stored.
_DESCRIPTIVE = (269, 270, 271, 272, 274, 285, 305, 306, 315, 316, 18246, 18249, 33432, *range(40091, 40096))
_GEOTIFF = (33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113)
_CHANNELS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_SUB_DIRECTORIES = (exif.EXIF_IFD, exif.GPS_IFD)


def is_camera_raw(file: BinaryIO) -> bool:
    """Most RAW files are TIFFs whose first page is only a preview."""
    with tifffile.TiffFile(file, offset=0) as tiff:
        first = tiff.pages.first
        return (
            _DNG_VERSION in first.tags
            or bool(first.is_reduced and first.subifds)
            or any(
                page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW) for page in (first, *(first.pages or ()))
            )
        )


def _pages(tiff: tifffile.TiffFile) -> list[Any]:
    """The pages without their thumbnails. tifffile passes over what is missing, so that is checked here."""
    pages: list[Any] = list(tiff.pages)
    file = tiff.filehandle
    file.seek(tiff.pages.next_page_offset)
    ends = (sum(part) for page in pages for part in zip(page.dataoffsets, page.databytecounts, strict=True))
    if any(file.read(tiff.tiff.offsetsize)) or max(ends) > file.size:
        raise cut_short()
    return [page for page in pages if not page.is_reduced and not page.is_mask] or pages


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    with tifffile.TiffFile(file, offset=0) as tiff:
        pages = _pages(tiff)
        sideways = [page.tags.valueof(exif.ORIENTATION, 1) in (5, 6, 7, 8) for page in pages]
        stored = [(page.imagelength, page.imagewidth) for page in pages]
    return [size[::-1] if turned else size for size, turned in zip(stored, sideways, strict=True)]


def read(data: bytes) -> Picture:
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        pages = _pages(tiff)
        frames = [replace(_frame(page), tags=_tags(page, data)) for page in pages]
        layered = any(_LAYERS in page.tags for page in pages)
        return Picture(frames, "TIFF", notes=["its Photoshop layers were flattened"] * layered)


def _frame(page: Any) -> Frame:
    channels = _CHANNELS.get(page.photometric)
    plain_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and page.compression not in (6, 7)
    if not channels or page.dtype.kind not in "buf" or page.imagedepth > 1 or page.samplesperpixel < channels:
        raise Unreadable("is a TIFF of a kind that is not supported; convert it to grey, RGB or CMYK.")
    if page.dtype.kind == "u" and page.dtype.itemsize > 2:
        raise Unreadable("has integer samples of over 16 bits; convert it to 16 bits or to float.")
    planes = page.asarray(squeeze=False)[:, 0]
    samples = np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        samples, channels = (
            np.dstack([palette[samples[..., 0].astype(int)], samples[..., 1:].astype(np.uint8)]),
            3,
        )
    elif samples.dtype.kind != "f":
        samples = rescale_bits(samples, page.bitspersample, 8 * samples.itemsize)
    pixels, rest = samples[..., :channels], samples[..., channels:]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels = full_scale(pixels.dtype) - pixels
    if plain_ycbcr:
        pixels = np.asarray(Image.frombytes("YCbCr", pixels.shape[1::-1], pixels.tobytes()).convert("RGB"))
    alpha = None
    if rest.size and page.extrasamples[:1] != (EXTRASAMPLE.UNSPECIFIED,):
        alpha, rest = rest[..., :1], rest[..., 1:]
        if page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
            pixels = from_float(to_float(pixels) / np.maximum(to_float(alpha), 1e-6), pixels.dtype)
    return Frame(pixels, alpha, spare=rest if rest.size else None)


def _tags(page: Any, data: bytes) -> Tags:
    def raw(code: int) -> bytes:
        tag = page.tags.get(code)
        return data[tag.valueoffset : tag.valueoffset + tag.valuebytecount] if tag else b""

    found = Image.Exif()
    found.endian, found.bigtiff = page.parent.byteorder, page.parent.is_bigtiff
    found.load_from_fp(io.BytesIO(data), page.offset)
    values: dict[int, object] = {code: found[code] for code in _DESCRIPTIVE if code in found}
    if page.is_shaped or page.is_imagej or page.is_ome:
        values.pop(_DESCRIPTION, None)  # it describes the old file's layout
    values |= {code: _sub_directory(found, code) for code in _SUB_DIRECTORIES if code in found}
    has_dpi = "XResolution" in page.tags and page.resolutionunit != tifffile.RESUNIT.NONE
    dpi = page.get_resolution(tifffile.RESUNIT.INCH) if has_dpi else (0, 0)
    private = [("Photoshop data", kept)] if (kept := current_resources(raw(_PHOTOSHOP))) else []
    if geo := {code: found[code] for code in _GEOTIFF if code in found}:
        private.append(("GeoTIFF", exif.make(geo)))
    return Tags(
        exif=exif.make(values) if values else b"",
        xmp=raw(_XMP).rstrip(b"\0"),
        iptc=raw(_IPTC),
        icc=raw(_ICC),
        dpi=dpi if all(0 < each < 65536 for each in dpi) else None,
        private=tuple(private),
    )


def _sub_directory(tags: Image.Exif, code: int) -> dict[int, Any]:
    directory = dict(tags.get_ifd(code))
    if exif.INTEROP_IFD in directory:
        directory[exif.INTEROP_IFD] = tags.get_ifd(exif.INTEROP_IFD)
    return directory


def _load(data: bytes) -> Image.Exif:
    tags = Image.Exif()
    tags.load(data)
    return tags


def _extra_tags(tags: Tags) -> Iterator[tuple[int, int, int, Any]]:
    """Each as tifffile takes it: code, type, count, value."""
    private, found = dict(tags.private), _load(tags.exif)
    values = {code: found[code] for code in _DESCRIPTIVE if code in found} | dict(_load(private.get("GeoTIFF", b"")))
    if tags.text:
        lines = [text if keyword == "Comment" else f"{keyword}: {text}" for keyword, text in tags.text]
        values[_DESCRIPTION] = (
            "\n".join([values.get(_DESCRIPTION, ""), *lines]).strip().encode(errors="replace").decode("latin-1")
        )
    values |= {_XMP: tags.xmp, _IPTC: tags.iptc, _PHOTOSHOP: private.get("Photoshop data", b"")}
    for code, value in values.items():
        if isinstance(value, str):  # Pillow reads text as Latin-1, so this restores its bytes
            yield code, 2, 0, value.encode("latin-1")
        elif isinstance(value, bytes):
            yield from [(code, 7 if code == _IPTC else 1, len(value), value)] * bool(value)
        else:
            numbers = np.atleast_1d(value)
            yield code, 12 if numbers.dtype.kind == "f" else 3, len(numbers), numbers.tolist()
    # tifffile refuses to write pointers. These stand-ins sort in the same place, and `_attach` renames them.
    yield from ((code + 1, 4, 1, 0) for code in _SUB_DIRECTORIES if code in found)


def _attach(file: BinaryIO, frames: list[Frame]) -> None:
    """Append each page's EXIF and GPS directories, and point its stand-in tags at them."""
    with tifffile.TiffFile(file, offset=0) as tiff:
        pages: list[Any] = list(tiff.pages)
        places = [
            {code: page.tags[code + 1].offset for code in _SUB_DIRECTORIES if code + 1 in page.tags} for page in pages
        ]
    for frame, entries in zip(frames, places, strict=True):
        for code, entry in entries.items():
            directory = ImageFileDirectory_v2(prefix=b"II", group=code)
            directory.update(_sub_directory(_load(frame.tags.exif), code))
            file.write(bytes(file.seek(0, io.SEEK_END) % 2))
            start = file.tell()
            file.write(directory.tobytes(start))
            file.seek(entry)
            file.write(struct.pack("<HHII", code, 4, 1, start))


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    big = sum(frame.pixels.nbytes for frame in picture.frames) > 3 << 30
    with tifffile.TiffWriter(file, byteorder="<", bigtiff=big, ome=False, shaped=False) as tiff:
        for frame in picture.frames:
            tags = frame.tags
            if big and tags.exif:
                tags = replace(tags, exif=b"")
                picture.notes.append("its EXIF does not fit a BigTIFF and was left out")
            samples = frame.samples() if frame.spare is None else np.dstack([frame.samples(), frame.spare])
            spare = 0 if frame.spare is None else frame.spare.shape[2]
            tiff.write(
                samples,
                photometric={1: "minisblack", 3: "rgb", 4: "separated"}[frame.pixels.shape[2]],
                planarconfig="contig" if samples.ndim == 3 else None,
                extrasamples=["unassalpha"] * (frame.alpha is not None) + ["unspecified"] * spare,
                compression="adobe_deflate",
                predictor=samples.dtype.kind == "u",
                resolution=tags.dpi,
                resolutionunit="inch" if tags.dpi else None,
                iccprofile=tags.icc or None,
                software=False,
                metadata=None,
                extratags=[(*tag, False) for tag in _extra_tags(tags)],
            )
    _attach(file, picture.frames)
