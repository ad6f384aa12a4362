"""From a file of any supported format to an upright picture."""

import hashlib
import io
import logging
import warnings
from collections.abc import Iterator, Sequence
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
from polcli.images.picture import Frame, Origin, Picture, Unreadable, cut_short, turn_upright
from polcli.images.ranges import Range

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

    def hash(self) -> str:
        with _reading(self.name), self._open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]

    def times(self) -> tuple[int, int] | None:
        """When a file was last read and last changed, in nanoseconds."""
        if isinstance(self.content, bytes):
            return None
        with _reading(self.name):
            status = self.content.stat()
        return status.st_atime_ns, status.st_mtime_ns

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

    def read(self, header: Header | None = None, range: Range | None = None) -> Picture:
        """`range` says which values are black and white, if they are not to be found from the data."""
        header = header or self.inspect()
        with _reading(self.name):
            picture: Picture = header.format.codec.read(self.data())
        return replace(picture, frames=[_upright(frame) for frame in picture.frames]).with_levels(range)


def _upright(frame: Frame) -> Frame:
    tags = frame.tags
    orientation, dpi = exif.orientation(tags.exif), tags.dpi or exif.dpi(tags.exif)
    frame = frame.map(lambda samples: turn_upright(samples, orientation))
    tags = replace(
        tags,
        exif=exif.refreshed(tags.exif, *frame.size),
        xmp=xmp.upright(tags.xmp) if orientation > 1 else tags.xmp,
        dpi=dpi[::-1] if dpi and orientation > 4 else dpi,
    )
    return replace(frame, tags=tags, origin=Origin(orientation))


def upright_size(path: Path) -> tuple[int, int]:
    return Source.of(path).inspect().sizes[0]


def read_rgb(path: Path) -> np.ndarray:
    """The first frame as it is shown: (H, W, 3), with white at the top of uint8 or uint16, or at 1 in float32."""
    return read_alike([path])[0]


def read_alike(paths: Sequence[Path], to_restore: bool = False) -> list[np.ndarray]:
    """As `read_rgb`, for versions of one picture. Those of the first one's type get its black and white."""
    return as_rgb([Source.of(path).read().frames[0] for path in paths], to_restore)


def as_rgb(frames: Sequence[Frame], to_restore: bool = False) -> list[np.ndarray]:
    """As `read_alike`, for frames that have been read."""
    pictures = []
    for frame in frames:
        levels = (frames[0] if frame.pixels.dtype == frames[0].pixels.dtype else frame).levels
        range = levels.restored if to_restore else levels.shown
        pixels = cmyk_to_rgb(frame).pixels if frame.is_cmyk else frame.pixels
        if pixels.dtype not in (np.uint8, np.uint16) or range != Range.of_type(pixels.dtype):
            pixels = range.to_shown(pixels)
        pictures.append(np.ascontiguousarray(np.broadcast_to(pixels, (*frame.size, 3))))
    return pictures
