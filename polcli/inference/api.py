"""`polcli.apply`."""

from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps

from polcli.devices import find_device
from polcli.errors import PolcliError, UsageError
from polcli.images.picture import Frame
from polcli.images.pillow import to_array, to_image
from polcli.inference.frames import process_frame
from polcli.inference.steps import Options, Route, load_chain

Pixels = TypeVar("Pixels", Image.Image, np.ndarray)


def apply(
    image: Pixels,
    task: str | Path = "denoise",
    n: int | None = None,
    *,
    auto_n: bool = False,
    strength: float = 1.0,
    crop: tuple[int, int, int, int] | None = None,
    device: str = "auto",
    tile: int | None = None,
    size: int | None = None,
    weights: str | Path | None = None,
    to: str | None = None,
    from_: str | None = None,
    recycle: bool = False,
    refiner: str | Path | None = None,
) -> Pixels:
    """Apply a task, or a chain such as "denoise,zebra:20", and return a new picture of the same kind.

    `image` is a PIL image, or a grey, RGB or RGBA array of uint8, uint16, or float from 0 to 1.
    With `n=None` the discriminator chooses. The keywords are the command line's options.
    """
    if auto_n and n is not None:
        raise UsageError("n and auto_n contradict each other; give one of them.")
    options = Options(find_device(str(device)), strength, crop, tile, size)
    steps = load_chain(Path(weights) if weights else task, n, Route(to, from_, recycle, refiner))
    if isinstance(image, Image.Image):
        if image.mode in ("I", "LAB") or 0 in image.size:
            raise PolcliError(f"The image is empty or of mode {image.mode}; give one with grey, RGB or CMYK pixels.")
        try:
            upright = ImageOps.exif_transpose(image)
        except OSError as error:
            raise PolcliError(f"The image cannot be decoded ({error}); open an undamaged file.") from error
        samples = to_array(upright)
        frame = Frame(samples) if image.mode == "CMYK" else Frame.split(samples)
        result = to_image(process_frame(frame, steps, options)[0]).copy()
        result.info = {key: value for key, value in upright.info.items() if key != "transparency"}
        return result

    if not isinstance(image, np.ndarray):
        raise PolcliError(f"The image is a {type(image).__name__}; give a PIL image or a NumPy array.")
    dtype = image.dtype.newbyteorder("=")
    if dtype not in (np.uint8, np.uint16) and dtype.kind != "f":
        raise PolcliError(f"The array is of type {image.dtype}; give uint8, uint16, or float from 0 to 1.")
    if image.ndim not in (2, 3) or not image.size or np.atleast_3d(image).shape[2] > 4:
        raise PolcliError(f"The array has shape {image.shape}; give (H, W), (H, W, 3) or (H, W, 4).")
    samples = process_frame(Frame.split(image.astype(dtype, copy=False)), steps, options)[0].samples()
    return samples.reshape(samples.shape[:2] + image.shape[2:]).astype(image.dtype)
