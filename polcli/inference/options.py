"""The options that all steps of a chain share."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real

from polcli.errors import PolcliError, UsageError
from polcli.images.ranges import Range
from polcli.images.read import MAX_MEGAPIXELS
from polcli.inference.tiling import Box


@dataclass(frozen=True)
class Options:
    device: str = "cpu"
    strength: float = 1.0
    grain: float = 0.0
    crop: tuple[int, int, int, int] | None = None  # x, y, width, height
    tile: int | None = None
    size: int | None = None
    range: tuple[float, float] | None = None  # the values of black and white
    max_megapixels: float = MAX_MEGAPIXELS
    advance: Callable[[int], None] = lambda pixels: None  # told how many more pixels are done

    def __post_init__(self) -> None:
        check_share("strength", self.strength)
        check_share("grain", self.grain)
        for name in ("tile", "size"):
            if getattr(self, name) is not None and not is_count(getattr(self, name)):
                raise UsageError(f"The {name} {getattr(self, name)} is not a number of pixels; give 0 or more.")
        crop, ends = self.crop, self.range
        if crop is not None and not (len(crop) == 4 and all(map(is_count, crop)) and min(crop[2:]) > 0):
            raise UsageError(f"The crop {crop} is not a region; give X,Y,W,H, such as 100,50,400,300.")
        if ends is not None and not (len(ends) == 2 and -math.inf < ends[0] < ends[1] < math.inf):
            raise UsageError(f"The range {ends} is not from black to white; give LOW,HIGH, such as 0,4095.")

    @property
    def given_range(self) -> Range | None:
        return None if self.range is None else Range(*map(float, self.range))

    def enlarged(self, scale: int) -> "Options":
        """For the picture once it is enlarged."""
        if self.crop is None:
            return self
        left, top, width, height = (each * scale for each in self.crop)
        return replace(self, crop=(left, top, width, height))

    def region_of(self, size: tuple[int, int], name: str = "the picture") -> Box:
        if self.crop is None:
            return Box(0, 0, *size)
        left, top, width, height = map(int, self.crop)
        if left + width > size[1] or top + height > size[0]:
            raise PolcliError(f"The crop reaches outside {name}, which is {size[1]} × {size[0]}; choose one inside it.")
        return Box(top, left, top + height, left + width)


def is_count(value: object) -> bool:
    return isinstance(value, Integral) and int(value) >= 0


def check_share(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise UsageError(f"The {name} {value} is out of range; give a value from 0 to 1.")
