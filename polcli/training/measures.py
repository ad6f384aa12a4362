"""The losses of recent steps. Reading one waits for the device, so they are read only now and then."""

import math
import time
from collections import defaultdict
from statistics import fmean

import torch
from torch import Tensor

_SECONDS_BETWEEN_READINGS = 0.3


class Measures:
    def __init__(self) -> None:
        self._unread: list[tuple[str, Tensor]] = []
        self._values: dict[str, list[float]] = defaultdict(list)
        self._read_at = time.monotonic()

    def add(self, losses: dict[str, Tensor]) -> None:
        self._unread += losses.items()

    @property
    def are_due(self) -> bool:
        return time.monotonic() - self._read_at > _SECONDS_BETWEEN_READINGS

    def read(self) -> None:
        """Raises FloatingPointError if a step has spoiled the weights, so nothing may be saved without it."""
        if self._unread:
            names, losses = zip(*self._unread, strict=True)
            for name, value in zip(names, torch.stack(losses).tolist(), strict=True):
                if not math.isfinite(value):
                    raise FloatingPointError
                self._values[name].append(value)
        self._unread, self._read_at = [], time.monotonic()

    def means(self) -> dict[str, float]:
        """Of all that was read since the last call."""
        means = {name: fmean(values) for name, values in self._values.items()}
        self._values.clear()
        return means
