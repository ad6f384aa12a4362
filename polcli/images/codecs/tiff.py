"""TIFF: every page, at any depth."""

import io
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from polcli.images import exif
from polcli.images.codecs import tiff_stacks, tiff_tags
from polcli.images.picture import Frame, Picture, Unreadable, cut_short
from polcli.images.samples import full_scale, rescale_bits, unpremultiplied

_LAYERS, _DNG_VERSION = 37724, 50706
_CHANNELS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_JPEG_COMPRESSIONS = (6, 7)
_SMOOTH_STEP = 8  # the mean difference between neighbouring colours of a table for counts, in levels of 255


def _open(file: BinaryIO) -> tifffile.TiffFile:
    return tifffile.TiffFile(file, offset=0, _multifile=False)  # OME can name other files, which are not ours to read


def is_camera_raw(file: BinaryIO) -> bool:
    """Most RAW files are TIFFs whose first page is only a preview."""
    with _open(file) as tiff:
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
    with _open(file) as tiff:
        pages = _pages(tiff)
        sideways = [page.tags.valueof(exif.ORIENTATION, 1) in (5, 6, 7, 8) for page in pages]
        stored = [(page.imagelength, page.imagewidth) for page in pages]
        planes = tiff_stacks.planes_in_one_page(tiff)
    return [size[::-1] if turned else size for size, turned in zip(stored, sideways, strict=True)] * planes


def read(data: bytes) -> Picture:
    with _open(io.BytesIO(data)) as tiff:
        pages, count = _pages(tiff), tiff_stacks.planes_in_one_page(tiff)
        for page in pages:
            _check_supported(page)
        if count > 1:
            first = pages[0]
            planes = np.frombuffer(data, tiff.byteorder + first.dtype.char, count * first.size, first.dataoffsets[0])
            frames = [_frame(first, each.astype(first.dtype), data) for each in planes.reshape(count, *first.shaped)]
        else:
            frames = [_frame(page, page.asarray(squeeze=False), data) for page in pages]
        notes = ["its Photoshop layers were flattened"] if any(_LAYERS in page.tags for page in pages) else []
        stack, channels = tiff_stacks.read_stack(tiff, len(frames))
    frames = [replace(frame, channel=channel) for frame, channel in zip(frames, channels, strict=True)]
    return Picture(frames, "TIFF", stack=stack, notes=notes)


def _check_supported(page: Any) -> None:
    channels = _CHANNELS.get(page.photometric)
    if not channels or page.dtype.kind not in "biuf" or page.imagedepth > 1 or page.samplesperpixel < channels:
        raise Unreadable("is a TIFF of a kind that is not supported; convert it to grey, RGB or CMYK.")
    if page.dtype.kind in "iu" and page.dtype.itemsize > 4:
        raise Unreadable("has integer samples of 64 bits; convert it to 32 bits or to float.")


def _is_display_table(page: Any, values: np.ndarray) -> bool:
    """Whether the colour table shades counts, as a microscope's does. A picture's palette jumps about."""
    if page.colormap is None or page.bitspersample not in (8, 16):
        return False
    if page.photometric != PHOTOMETRIC.PALETTE:
        return True
    used = _palette(page)[values.min() : int(values.max()) + 1].astype(int)
    return len(used) > 1 and np.abs(np.diff(used, axis=0)).max(1).mean() <= _SMOOTH_STEP


def _palette(page: Any) -> np.ndarray:
    palette = page.colormap.T
    return (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)


def _frame(page: Any, planes: np.ndarray, data: bytes) -> Frame:
    samples = np.moveaxis(planes[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    channels, bits = _CHANNELS[page.photometric], 0
    # How the page was stored, as tifffile takes it. Scientific programs read their calibration from the resolution.
    stored: dict[str, Any] = {}
    if "XResolution" in page.tags and all(page.resolution):
        stored |= {"resolution": page.resolution, "resolutionunit": page.resolutionunit}
    if page.planarconfig == PLANARCONFIG.SEPARATE and page.samplesperpixel > 1:
        stored["planarconfig"] = "separate"
    if _is_display_table(page, samples):
        stored |= {"colormap": page.colormap, "photometric": page.photometric}
    elif page.photometric == PHOTOMETRIC.PALETTE:
        samples, channels = np.dstack([_palette(page)[samples[..., 0].astype(int)], samples[..., 1:].astype("u1")]), 3
    elif samples.dtype.kind in "bu" and page.bitspersample < 8 * samples.itemsize <= 16:
        samples, bits = rescale_bits(samples, page.bitspersample, 8 * samples.itemsize), page.bitspersample

    pixels, rest = samples[..., :channels], samples[..., channels:]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels, stored["photometric"] = _inverted(pixels), PHOTOMETRIC.MINISWHITE
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG_COMPRESSIONS:
        pixels = np.asarray(Image.frombytes("YCbCr", pixels.shape[1::-1], pixels.tobytes()).convert("RGB"))
    alpha = None
    if rest.size and page.extrasamples[:1] != (EXTRASAMPLE.UNSPECIFIED,):
        alpha, rest = rest[..., :1], rest[..., 1:]
        if page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
            pixels = unpremultiplied(pixels, alpha)
    tags = replace(tiff_tags.read_tags(page, data), display=stored)
    return Frame(pixels, alpha, tags, spare=rest if rest.size else None, bits=bits, no_data=tiff_tags.no_data(page))


def _inverted(pixels: np.ndarray) -> np.ndarray:
    return full_scale(pixels.dtype) - pixels if pixels.dtype.kind == "f" else ~pixels


def _page(frame: Frame, compressed: bool) -> tuple[np.ndarray, dict[str, Any]]:
    """The samples, and tifffile's options for them."""
    tags, stored = frame.tags, dict(frame.tags.display)
    if stored.get("photometric") == PHOTOMETRIC.MINISWHITE:
        frame = replace(frame, pixels=_inverted(frame.pixels))
    if "resolution" in stored:
        resolution = tuple(each * frame.origin.scale for each in stored["resolution"])
        stored["resolution"] = resolution[::-1] if frame.origin.orientation > 4 else resolution
    samples, extra = frame.samples(), [] if frame.alpha is None else ["unassalpha"]
    if frame.spare is not None:
        samples, extra = np.dstack([samples, frame.spare]), extra + ["unspecified"] * frame.spare.shape[2]
    options: dict[str, Any] = {
        "photometric": {1: "minisblack", 3: "rgb", 4: "separated"}[frame.pixels.shape[2]],
        "planarconfig": "contig" if samples.ndim == 3 else None,
        "extrasamples": extra,
        "resolution": tags.dpi,
        "resolutionunit": "inch" if tags.dpi else None,
        "iccprofile": tags.icc or None,
        "extratags": [(*tag, False) for tag in tiff_tags.extra_tags(frame)],
    }
    if frame.bits == 1 and samples.ndim == 2:
        samples = samples > 127
    elif frame.bits > 8 and stored and samples.ndim == 2:  # a camera's packed counts stay counts
        samples, options["bitspersample"], compressed = rescale_bits(samples, 16, frame.bits), frame.bits, False
    if compressed:
        options |= {"compression": "adobe_deflate", "predictor": samples.dtype.kind == "u"}
    if stored.get("planarconfig") == "separate":
        samples = np.moveaxis(samples, 2, 0)
    return samples, options | stored


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    big = sum(frame.pixels.nbytes for frame in picture.frames) > 3 << 30
    # ImageJ reads a stack as one run of bytes.
    in_one_run = bool(picture.stack and picture.stack.kind == "ImageJ")
    with tifffile.TiffWriter(file, byteorder="<", bigtiff=big, ome=False, imagej=False, shaped=False) as tiff:
        for index, frame in enumerate(picture.frames):
            if big and frame.tags.exif:
                frame = replace(frame, tags=replace(frame.tags, exif=b""))
                picture.notes.append("its EXIF does not fit a BigTIFF and was left out")
            samples, options = _page(frame, compressed=not in_one_run)
            if picture.stack and index == 0:
                of_stack = tiff_stacks.write_options(picture.stack, picture.frames)
                options["description"] = of_stack["description"]
                options["extratags"] += of_stack.get("extratags", [])
            tiff.write(samples, contiguous=in_one_run, software=False, metadata=None, **options)
    tiff_tags.attach_exif(file, picture.frames)
