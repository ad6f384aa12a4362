"""Which sample values stand for black and white.

A photo fills its type. A microscope's counts, or floats in some unit, lie anywhere in theirs, and would look black or
white to a block that knows pictures from 0 to 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polcli.images.samples import full_scale

_MOST_VALUES = 400_000
_FEWEST_COUNTS = 24  # between black and white, or single photons would look like hot pixels
# Blocks take noise that touches black or white for clipped, and correct for that. Measurements are not clipped.
_HEADROOM = 0.06
# Data that stays below these shares of its type is taken for counts: 12 bits of 16 in colour, and 14 in grey.
_DARKEST_COLOUR, _DARKEST_GREY = 0.07, 0.26
_KEPT_WHOLLY = 0.25  # an outlier this far beyond the range keeps its very value
# Noise in linear light grows with about the square root of the brightness. Under a tone curve it is much more even.
_LINEAR_GROWTH = 0.35
_GAMMA = 2.2


class Range(NamedTuple):
    low: float
    high: float
    gamma: float = 1  # above 1, the samples are linear light, and are given a photo's tone curve

    @staticmethod
    def of_type(dtype: np.dtype) -> "Range":
        return Range(0, full_scale(dtype))

    def to_unit(self, samples: np.ndarray) -> np.ndarray:
        """A new float32 array, with black at 0 and white at 1. Nothing is clipped."""
        values = samples.astype(_working_type(samples.dtype), order="C")
        if self.low:
            values -= self.low
        values /= self.high - self.low
        if self.gamma != 1:
            values = np.copysign(np.abs(values) ** (1 / self.gamma), values)
        return values.astype(np.float32, copy=False)

    def to_shown(self, samples: np.ndarray) -> np.ndarray:
        """As `to_unit`, but finite and from 0 to 1."""
        values = self.to_unit(samples)
        return values if self.holds(samples.dtype) else np.nan_to_num(values.clip(0, 1, out=values), copy=False)

    def holds(self, dtype: np.dtype) -> bool:
        """Whether no value of the type can lie outside."""
        return dtype.kind != "f" and self.low <= np.iinfo(dtype).min and np.iinfo(dtype).max <= self.high

    def to_samples(self, values: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """The inverse of `to_unit`, before rounding to `dtype`."""
        if self.gamma != 1:
            values = np.copysign(np.abs(values) ** self.gamma, values)
        samples = np.multiply(values, self.high - self.low, dtype=_working_type(dtype))
        if self.low:
            samples += self.low
        return samples

    def from_unit(self, values: np.ndarray, original: np.ndarray) -> np.ndarray:
        """The inverse of `to_shown`, before rounding. What lay outside the range in `original` comes back."""
        span = self.high - self.low
        result = self.to_samples(values, original.dtype)
        if self.holds(original.dtype):
            return result
        exact = original.astype(result.dtype)
        clipped = exact.clip(self.low, self.high)
        kept = (np.abs(exact - clipped) / (_KEPT_WHOLLY * span)).clip(max=1)
        return np.where(kept < 1, exact + (1 - kept) * (result - clipped), exact)


def _working_type(dtype: np.dtype) -> np.dtype:
    return np.promote_types(dtype, np.float32)


def rounded(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """In place: to the values that `dtype` can hold."""
    if dtype.kind != "f":
        np.rint(values, out=values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max, out=values)
    return values


@dataclass(frozen=True)
class Levels:
    shown: Range  # for eyes, and so for translation, for `eval` and for formats with fewer bits
    restored: Range  # what a restoration block sees

    @staticmethod
    def given(range: Range) -> "Levels":
        return Levels(range, range)


def sampled(pixels: np.ndarray, counted: np.ndarray | None, pictures: int) -> np.ndarray:
    """Values from all over one of several (H, W, C) pictures, from the places that are `counted`."""
    every = int((pixels.size * pictures / _MOST_VALUES) ** 0.5) | 1  # odd, to see all of a sensor's mosaic
    values = pixels[::every, ::every]
    return values.ravel() if counted is None else values[counted[::every, ::every]].ravel()


def find_levels(samples: Sequence[np.ndarray], is_colour: bool, is_tagged: bool) -> Levels:
    """From `sampled` values of one type. `is_tagged` says that the file calls itself a photo."""
    dtype = samples[0].dtype
    whole = Range.of_type(dtype)
    values = np.concatenate(samples).astype(np.float64)
    values = np.sort(values[np.isfinite(values)])
    if dtype == np.uint8 or (is_tagged and dtype == np.uint16) or not len(values):
        return Levels.given(whole)

    grain = 0 if dtype.kind == "f" else 1
    low, high = -_top(-values[::-1], grain), _top(values, grain)
    dark, median, bright = np.quantile(values, [0.05, 0.5, 0.95]) / whole.high
    within = low >= -0.02 * whole.high and high <= 1.02 * whole.high
    if high == low and within:
        return Levels.given(whole)
    span = max(high - low, grain * _FEWEST_COUNTS) or abs(high)

    darkest = (_DARKEST_COLOUR if is_colour else _DARKEST_GREY) * whole.high
    narrow = dtype.kind != "f" and span < _DARKEST_COLOUR * whole.high and not is_colour
    viewable = high > darkest and dark > -0.25 and bright < 1.25 and not narrow and dtype.kind != "i"
    black = 0 if is_colour and 0 < low < high / 4 else low
    shown = whole if viewable else Range(black, high if high > black else black + span)
    if viewable and within and (high > 0.3 * whole.high if is_colour else median > 0.15):
        return Levels.given(whole)
    return Levels(shown, Range(low - _HEADROOM * span, low + (1 + _HEADROOM) * span))


def with_tone_curve(levels: Levels, pixels: np.ndarray, counted: np.ndarray | None) -> Levels:
    """For colour floats in a unit of their own. If they are linear light, a block would miss the shadows' noise."""
    if levels.restored == Range.of_type(pixels.dtype) or pixels.shape[1] < 2:
        return levels
    span = (levels.restored.high - levels.restored.low) / (1 + 2 * _HEADROOM)
    black = levels.restored.low + _HEADROOM * span
    both_count = None if counted is None else counted[:, :-1] & counted[:, 1:]
    left, right = (sampled(each, both_count, 1).astype(np.float64) - black for each in (pixels[:, :-1], pixels[:, 1:]))
    inside = (np.minimum(left, right) > 0) & (np.maximum(left, right) < span)
    if inside.sum() < 100:
        return levels
    light, steps = (left + right)[inside], np.abs(left - right)[inside]
    dark, _, bright = np.array_split(np.argsort(light), 3)
    brighter = np.median(light[bright]) / np.median(light[dark])
    if brighter < 2 or np.median(steps[bright]) <= np.median(steps[dark]) * brighter**_LINEAR_GROWTH:
        return levels
    return Levels(levels.shown, Range(black - _HEADROOM**_GAMMA * span, levels.restored.high, _GAMMA))


def _top(values: np.ndarray, grain: int) -> float:
    """The largest of sorted values that is no outlier: not beyond a wide gap, and not far out in a thin tail."""
    count = len(values)
    base, start = values[count // 20], count - 1 - count // 20
    spans = values[start:-1] - base
    gaps = np.flatnonzero((np.diff(values[start:]) > spans / 2 + 2 * grain) & (spans > 0))
    last = start + gaps[0] if len(gaps) else count - 1
    usual = values[min(last, count - 1 - count // 1000)]
    return float(min(values[last], usual + (usual - base) / 2) if usual > base else values[last])


def with_mean_of(values: np.ndarray, original: np.ndarray, counted: np.ndarray | None, known: Range) -> np.ndarray:
    """Unrounded (H, W, C) `values` in the original's type, moved so that each channel keeps its mean.

    In a dim picture, rounding alone can move the mean by several percent, so the shift allows for it.
    In linear light an even shift would fog the shadows, so there it grows with the brightness.
    """
    result = np.empty(original.shape, original.dtype)
    for channel in range(original.shape[2]):
        new, old = values[..., channel], original[..., channel]
        used = np.isfinite(old) & (new != old)  # outliers have kept their values
        if counted is not None:
            used &= counted
        if used.any():
            shift = (old[used] - new[used]).mean(dtype=np.float64)
            if original.dtype.kind != "f":
                shift += _shift_for_rounding(new[used][:: 1 + new.size // _MOST_VALUES] + shift, original.dtype)
            if known.gamma != 1:
                light = np.abs(new - known.low)
                shift = shift * light / light[used].mean(dtype=np.float64)
            new = np.where(used, new + shift, new)
        result[..., channel] = rounded(new, original.dtype)
    return result


def _shift_for_rounding(values: np.ndarray, dtype: np.dtype) -> float:
    low, high, wanted = -1.0, 1.0, values.mean()
    for _ in range(14):
        middle = (low + high) / 2
        if rounded(values + middle, dtype).mean() < wanted:
            low = middle
        else:
            high = middle
    return min(low, high, key=lambda shift: abs(rounded(values + shift, dtype).mean() - wanted))
