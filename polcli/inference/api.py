"""`polcli.apply`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from polcli.devices import find_device
from polcli.errors import PolcliError, UsageError
from polcli.images import exif
from polcli.images.enlarge import enlarged_tags
from polcli.images.picture import Frame, Picture, Tags
from polcli.images.pillow import save_options, to_array, to_image
from polcli.images.read import Source
from polcli.inference.chain import Route, check_grain, load_chain, summary
from polcli.inference.frames import process_frame
from polcli.inference.options import Options
from polcli.inference.scaling import output_sizes, total_scale
from polcli.showing.comparison import compared
from polcli.showing.report import Report

Pixels = Image.Image | np.ndarray


def apply(
    image: Pixels | str | os.PathLike[str],
    task: str | Path = "denoise",
    n: int | None = None,
    *,
    auto_n: bool = False,
    strength: float = 1.0,
    grain: float = 0.0,
    crop: tuple[int, int, int, int] | None = None,
    range: tuple[float, float] | None = None,
    compare: str | Path | None = None,
    overwrite: bool = False,
    device: str = "auto",
    tile: int | None = None,
    size: int | None = None,
    weights: str | Path | None = None,
    to: str | None = None,
    from_: str | None = None,
    recycle: bool = False,
    refiner: str | Path | None = None,
    scale: int | None = None,
) -> Any:
    """Apply a task, or a chain such as "denoise@0.6,zebra:20", and return a new picture of the same kind.

    `image` is a PIL image, a grey, RGB or RGBA array of integers or floats, or a file's path. For a path the result is
    a PIL image or, if Pillow has no mode for its depth, an array.
    With `n=None` the discriminator chooses. The keywords are the command line's options.
    """
    if auto_n and n is not None:
        raise UsageError("n and auto_n contradict each other; give one of them.")
    options = Options(find_device(str(device)), strength, grain, crop, tile, size, range)
    steps = load_chain(Path(weights) if weights else task, n, Route(to, from_, recycle, refiner, scale))
    check_grain(steps, grain)
    sources = [Path(image)] if isinstance(image, str | os.PathLike) else []
    report = Report.checked(Path(compare), sources, [], overwrite) if compare else None

    if isinstance(image, Image.Image):
        image = _upright(image)
        samples = to_array(image)
        frame = Frame(samples) if image.mode == "CMYK" else Frame.split(samples, bits=1 if image.mode == "1" else 0)
    else:
        frame = _from_file(sources[0]) if sources else _from_array(image)
    output_sizes([frame.size], steps, options)
    (frame,) = Picture([frame], "").with_levels(options.given_range).frames
    result, settled = process_frame(frame, steps, options)
    if report:
        before = frame.cropped(*options.region_of(frame.size).slices())
        name = sources[0].name if sources else "The picture"
        report.write([compared(name, summary([step.report() for step in settled]), before, result)], sources)

    if isinstance(image, np.ndarray):
        return result.samples().reshape(result.size + image.shape[2:]).astype(image.dtype)
    if isinstance(image, Image.Image):
        info = {key: value for key, value in image.info.items() if key != "transparency"}
        return _to_pillow(result, _enlarged_info(info, total_scale(steps), result))
    samples = result.samples()
    if samples.dtype == np.uint8 or (samples.ndim == 2 and samples.dtype in (np.uint16, np.int32, np.float32)):
        return _to_pillow(result, save_options(replace(result.tags, xmp=b"")))
    return samples


def _upright(image: Image.Image) -> Image.Image:
    if image.mode == "LAB" or 0 in image.size:
        raise PolcliError(f"The image is empty or of mode {image.mode}; give one with grey, RGB or CMYK pixels.")
    try:
        return ImageOps.exif_transpose(image)
    except OSError as error:
        raise PolcliError(f"The image cannot be decoded ({error}); open an undamaged file.") from error


def _enlarged_info(info: dict[Any, Any], scale: int, result: Frame) -> dict[Any, Any]:
    if scale == 1:
        return info
    given = Tags(info.get("exif", b"").removeprefix(exif.PREFIX), info.get("xmp", b""), dpi=info.get("dpi"))
    tags = enlarged_tags(given, scale, *result.size)
    new = {"exif": exif.PREFIX + tags.exif, "xmp": tags.xmp, "dpi": tags.dpi}
    return info | {key: value for key, value in new.items() if key in info}


def _to_pillow(frame: Frame, info: dict[Any, Any]) -> Image.Image:
    image = to_image(frame).copy()
    image.info = info
    return image


def _from_file(path: Path) -> Frame:
    source = Source.of(path)
    header = source.inspect()
    if len(header.sizes) > 1:
        raise PolcliError(f"{path} has {len(header.sizes)} frames, and apply returns one; use the polcli command.")
    return source.read(header).frames[0]


def _from_array(array: object) -> Frame:
    if not isinstance(array, np.ndarray):
        raise PolcliError(f"The image is a {type(array).__name__}; give a PIL image, a NumPy array or a path.")
    if array.dtype.kind != "f" and not (array.dtype.kind in "iu" and array.itemsize <= 4):
        raise PolcliError(f"The array is of type {array.dtype}; give floats, or integers of up to 32 bits.")
    if array.ndim not in (2, 3) or not array.size or np.atleast_3d(array).shape[2] > 4:
        raise PolcliError(f"The array has shape {array.shape}; give (H, W), (H, W, 3) or (H, W, 4).")
    return Frame.split(array.astype(array.dtype.newbyteorder("="), copy=False))
