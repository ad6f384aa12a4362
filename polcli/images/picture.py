"""A picture in memory: upright frames, with all that their file said about them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from polcli.images import exif
from polcli.images.ranges import Levels, Range, find_levels, sampled, with_tone_curve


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
    display: dict[str, Any] = field(default_factory=dict)  # says how to show the pixels, so it always stays

    def stripped(self) -> "Tags":
        return Tags(
            exif.make(exif.colour_marks(self.exif)), icc=self.icc, cicp=self.cicp, dpi=self.dpi, display=self.display
        )


class Origin(NamedTuple):
    """How a frame was turned, enlarged and cut. Whatever lies over the pixels, such as a gain map, must follow."""

    orientation: int = 1  # EXIF's number for the turn
    uncropped: tuple[int, int] | None = None  # the upright height and width, if the frame is only a part
    top: int = 0
    left: int = 0
    scale: int = 1  # the three above are in the enlarged pixels

    def enlarged(self, scale: int) -> "Origin":
        uncropped = self.uncropped and (self.uncropped[0] * scale, self.uncropped[1] * scale)
        return Origin(self.orientation, uncropped, self.top * scale, self.left * scale, self.scale * scale)

    @property
    def moves_pixels(self) -> bool:
        """Whether regions that were drawn on the picture no longer fit it."""
        return bool(self.uncropped) or self.scale > 1


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray  # (H, W, 1) grey, (H, W, 3) RGB or (H, W, 4) CMYK ink; integers or floats
    alpha: np.ndarray | None = None  # (H, W, 1) of the same type, not premultiplied
    tags: Tags = field(default_factory=Tags)
    milliseconds: float = 0
    spare: np.ndarray | None = None  # (H, W, C): a TIFF's further channels, such as saved selections
    bits: int = 0  # the file's depth, where its samples were scaled up to fill their type
    channel: int = 0  # which of a stack's it belongs to
    no_data: float | None = None  # the value by which a map marks places that it does not cover
    measured: Levels | None = None  # see `levels`
    origin: Origin = field(default_factory=Origin)

    @staticmethod
    def split(samples: np.ndarray, tags: Tags | None = None, **fields: Any) -> "Frame":
        """From grey or RGB samples, in which a second or a fourth channel is alpha."""
        samples = np.atleast_3d(samples)
        if samples.shape[2] in (2, 4):
            return Frame(samples[..., :-1], samples[..., -1:], tags or Tags(), **fields)
        return Frame(samples, None, tags or Tags(), **fields)

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def is_cmyk(self) -> bool:
        return self.pixels.shape[2] == 4

    @property
    def levels(self) -> Levels:
        """Which values are black and white. Until they are measured, those of the type."""
        return self.measured or Levels.given(Range.of_type(self.pixels.dtype))

    def visible(self) -> np.ndarray | None:
        """(H, W): false under alpha 0 and where there is no data. None if all is visible."""
        masks = []
        if self.alpha is not None:
            masks.append(self.alpha[..., 0] > 0)
        if self.no_data is not None:
            masks.append((self.pixels != self.no_data).any(2))
        if self.pixels.dtype.kind == "f":
            masks.append(~np.isnan(self.pixels).all(2))
        visible = np.logical_and.reduce(masks)
        return None if visible.all() else visible

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Frame":
        """With `change` made to the pixels and to every other channel."""
        alpha, spare = (None if each is None else change(each) for each in (self.alpha, self.spare))
        return replace(self, pixels=change(self.pixels), alpha=alpha, spare=spare)

    def cropped(self, rows: slice, columns: slice) -> "Frame":
        part = self.map(lambda samples: samples[rows, columns])
        if part.size == self.size:
            return self
        origin = self.origin._replace(uncropped=self.size, top=rows.start, left=columns.start)
        return replace(part, origin=origin, tags=replace(self.tags, exif=exif.refreshed(self.tags.exif, *part.size)))

    def samples(self) -> np.ndarray:
        """The inverse of `split`. Plain grey has two dimensions."""
        samples = self.pixels if self.alpha is None else np.dstack([self.pixels, self.alpha])
        return np.ascontiguousarray(samples[..., 0] if samples.shape[2] == 1 else samples)


def turn_upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    """A view of (H, W, C) samples as a viewer shows them under this EXIF orientation."""
    samples = samples.swapaxes(0, 1) if orientation > 4 else samples
    return samples[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


class Attachment(NamedTuple):
    """What a phone stores behind the picture. Only the file's own format can hold it."""

    kind: Literal["gain map", "motion clip", "second picture"]
    data: bytes
    code: int = 0  # what the format calls it


class Stack(NamedTuple):
    """How a TIFF's pages make up an array of more dimensions, and that array's calibration."""

    kind: Literal["ImageJ", "OME", "tifffile"]
    description: str
    extras: dict[str, Any]  # ImageJ's labels, colour tables and regions


@dataclass(frozen=True)
class Picture:
    frames: list[Frame]
    format: str
    lossless: bool = True
    animated: bool = False
    plays: int = 0  # how often an animation runs; 0 is for ever
    stack: Stack | None = None  # without this or `animated`, frames are pages, which have nothing to do with each other
    attachments: tuple[Attachment, ...] = ()
    notes: list[str] = field(default_factory=list)  # what the file holds that a rewritten one cannot

    def channels(self) -> list[list[int]]:
        """The indices of the frames, grouped by their type and, in a stack, by their channel."""
        groups = defaultdict(list)
        for index, frame in enumerate(self.frames):
            groups[frame.channel, frame.pixels.dtype, frame.pixels.shape[2]].append(index)
        return list(groups.values())

    def with_levels(self, given: Range | None = None) -> "Picture":
        """One measurement serves all frames of a channel, so that they stay comparable."""
        frames = list(self.frames)
        for indices in self.channels():
            levels = Levels.given(given) if given else _measure([frames[index] for index in indices])
            for index in indices:
                frames[index] = replace(frames[index], measured=levels)
        return replace(self, frames=frames)


def _measure(frames: list[Frame]) -> Levels | None:
    first = frames[0]
    if first.pixels.dtype == np.uint8 or first.is_cmyk:
        return None
    is_colour = first.pixels.shape[2] == 3
    is_tagged = bool(first.tags.cicp or (is_colour and (first.tags.icc or exif.is_from_camera(first.tags.exif))))
    levels = find_levels([sampled(each.pixels, each.visible(), len(frames)) for each in frames], is_colour, is_tagged)
    if is_colour and first.pixels.dtype.kind == "f":
        return with_tone_curve(levels, first.pixels, first.visible())
    return levels
