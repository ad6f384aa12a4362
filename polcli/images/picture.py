"""A picture in memory: upright frames, with all that their file said about them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np


class Unreadable(Exception):
    """Raised by a codec, which does not know the file's name. The message continues "NAME ..."."""


def cut_short() -> Unreadable:
    return Unreadable("is cut short or damaged; copy or download it again.")


@dataclass(frozen=True)
class Tags:
    exif: bytes = b""  # a TIFF structure, without JPEG's "Exif" prefix
    xmp: bytes = b""
    iptc: bytes = b""
    text: tuple[tuple[str, str], ...] = ()  # keyword and text; a file's comment has the keyword "Comment"
    icc: bytes = b""
    cicp: tuple[int, int] | None = None  # colour primaries and transfer function, as ITU-T H.273 numbers them
    dpi: tuple[float, float] | None = None
    # What only the file's own format can hold, as its codec names and encodes it.
    private: tuple[tuple[str, bytes], ...] = ()  # may say something about the owner, so --strip drops it
    display: tuple[tuple[str, bytes], ...] = ()  # says how to show the pixels, so it always stays

    def stripped(self) -> "Tags":
        return Tags(icc=self.icc, cicp=self.cicp, dpi=self.dpi, display=self.display)


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray  # (H, W, 1) grey, (H, W, 3) RGB or (H, W, 4) CMYK ink; uint8, uint16 or float
    alpha: np.ndarray | None = None  # (H, W, 1) of the same type, not premultiplied
    tags: Tags = Tags()
    milliseconds: float = 0
    spare: np.ndarray | None = None  # (H, W, C): a TIFF's further channels, such as saved selections

    @staticmethod
    def split(samples: np.ndarray, tags: Tags = Tags(), milliseconds: float = 0) -> "Frame":
        """From grey or RGB samples, in which a second or a fourth channel is alpha."""
        samples = np.atleast_3d(samples)
        if samples.shape[2] in (2, 4):
            return Frame(samples[..., :-1], samples[..., -1:], tags, milliseconds)
        return Frame(samples, None, tags, milliseconds)

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def is_cmyk(self) -> bool:
        return self.pixels.shape[2] == 4

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Frame":
        """With `change` made to the pixels and to every other channel."""
        alpha, spare = (None if each is None else change(each) for each in (self.alpha, self.spare))
        return replace(self, pixels=change(self.pixels), alpha=alpha, spare=spare)

    def samples(self) -> np.ndarray:
        """The inverse of `split`. Plain grey has two dimensions."""
        samples = self.pixels if self.alpha is None else np.dstack([self.pixels, self.alpha])
        return np.ascontiguousarray(samples[..., 0] if samples.shape[2] == 1 else samples)


@dataclass(frozen=True)
class Picture:
    frames: list[Frame]
    format: str
    lossless: bool = True
    animated: bool = False  # otherwise several frames are pages, which have nothing to do with each other
    plays: int = 0  # how often an animation runs; 0 is for ever
    bits: int = 0  # the file's depth, where its samples were scaled up to fill uint16
    notes: list[str] = field(default_factory=list)  # what the file holds that a rewritten one cannot


def full_scale(dtype: np.dtype) -> int:
    """The value of white."""
    return int(np.iinfo(dtype).max) if dtype.kind == "u" else 1


def to_float(samples: np.ndarray) -> np.ndarray:
    """float32, with white at 1."""
    return np.divide(samples, np.float32(full_scale(samples.dtype)), dtype=np.float32)


def from_float(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "f":
        return values.astype(dtype)
    return np.rint(np.nan_to_num(values).clip(0, 1) * full_scale(dtype)).astype(dtype)


def to_bytes(values: np.ndarray) -> np.ndarray:
    return from_float(values, np.dtype(np.uint8))


def to_depth(samples: np.ndarray, dtype: type) -> np.ndarray:
    return samples if samples.dtype == dtype else from_float(to_float(samples), np.dtype(dtype))


def rescale_bits(samples: np.ndarray, bits: int, wanted: int) -> np.ndarray:
    """Samples that use `bits` bits, as samples that use `wanted`."""
    if bits == wanted and samples.dtype != bool:
        return samples
    scaled = np.rint(samples * np.float32((2**wanted - 1) / (2**bits - 1)))
    return scaled.astype(np.uint8 if wanted <= 8 else np.uint16)
