"""From a file of any supported format to an upright picture."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from polcli.errors import PolcliError
from polcli.images import exif, xmp
from polcli.images.colour import cmyk_to_rgb
from polcli.images.formats import Format, recognise
from polcli.images.picture import Frame, Picture, Unreadable, cut_short, to_float

MAX_MEGAPIXELS = 500

# `inspect` enforces our own limit, and the libraries' remarks on odd tags mean nothing to users.
Image.MAX_IMAGE_PIXELS = None
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Header:
    format: Format
    sizes: list[tuple[int, int]]  # the upright height and width of each frame


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except PolcliError:
        raise
    except FileNotFoundError as error:
        raise PolcliError(f"{name} does not exist; check the path.") from error
    except MemoryError as error:
        raise PolcliError(f"{name} does not fit in memory; close other programs, or split it.") from error
    except Exception as error:  # on damaged data, each library has its own exceptions
        if isinstance(error, OSError) and error.filename:
            raise PolcliError(f"{name} cannot be read ({error.strerror}); check its permissions.") from error
        raise PolcliError(f"{name} {error if isinstance(error, Unreadable) else cut_short()}") from error


@dataclass(frozen=True)
class Source:
    """A file, or bytes that came through a pipe."""

    name: str
    content: Path | bytes

    @staticmethod
    def of(path: Path) -> "Source":
        return Source(str(path), path)

    def _open(self) -> BinaryIO:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def data(self) -> bytes:
        with _reading(self.name), self._open() as file:
            return file.read()

    def inspect(self, max_megapixels: float = MAX_MEGAPIXELS) -> Header:
        """What the file is, without decoding any pixels."""
        with _reading(self.name), self._open() as file:
            format = recognise(file, self.name)
            file.seek(0)
            sizes = format.codec.sizes(file)
            if not sizes or min(map(min, sizes)) < 1:
                raise cut_short()
        megapixels = sum(height * width for height, width in sizes) / 1e6
        if megapixels > max_megapixels:
            raise PolcliError(
                f"{self.name} has {megapixels:.5g} megapixels, over the limit of {max_megapixels:g}; "
                "raise it with --max-megapixels."
            )
        return Header(format, sizes)

    def read(self, header: Header | None = None) -> Picture:
        header = header or self.inspect()
        with _reading(self.name):
            picture: Picture = header.format.codec.read(self.data())
        return replace(picture, frames=[_upright(frame) for frame in picture.frames])


def turn_upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    """A view of (H, W, C) samples as a viewer shows them under this EXIF orientation."""
    samples = samples.swapaxes(0, 1) if orientation > 4 else samples
    return samples[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _upright(frame: Frame) -> Frame:
    tags = frame.tags
    orientation = exif.orientation(tags.exif)
    frame = frame.map(lambda samples: turn_upright(samples, orientation))
    tags = replace(
        tags,
        exif=exif.refreshed(tags.exif, *frame.size),
        xmp=xmp.refreshed(tags.xmp, turned=orientation > 1),
        dpi=tags.dpi[::-1] if tags.dpi and orientation > 4 else tags.dpi,
    )
    return replace(frame, tags=tags)


def upright_size(path: Path) -> tuple[int, int]:
    return Source.of(path).inspect().sizes[0]


def read_rgb(path: Path) -> np.ndarray:
    """The first frame as (H, W, 3) uint8, uint16 or float32 from 0 to 1, for training and measuring."""
    frame = Source.of(path).read().frames[0]
    pixels = cmyk_to_rgb(frame).pixels if frame.is_cmyk else frame.pixels
    if pixels.dtype.kind == "f":
        pixels = np.nan_to_num(to_float(pixels)).clip(0, 1)
    return np.ascontiguousarray(np.broadcast_to(pixels, (*frame.size, 3)))
