"""Pairs for learning the reverse of a task: what that task makes of a picture, and the picture itself."""

import cv2
import numpy as np

from polcli.images.samples import to_bytes, to_float
from polcli.inference.canvas import Canvas
from polcli.inference.chain import Step
from polcli.inference.enlarging import brought_back
from polcli.inference.options import Options
from polcli.inference.pixels import decide
from polcli.model.task import Task
from polcli.training.data.compression import jpeg
from polcli.training.data.datasets import Pictures
from polcli.training.data.filters import log_uniform
from polcli.training.data.scenes import sharpen

CLEAR_CHANGE = 0.08  # a mean difference from which a place counts as wholly changed
_TRIES = 3  # of which the crop that changed most is taken


class MadePairs(Pictures):
    """Six channels: the result, then the original. Each result is made on the CPU, when it is first needed."""

    def __init__(self, originals: Pictures, forward: Task) -> None:
        self._step = Step(forward, forward.n_max)
        super().__init__(originals.items, originals.size, lazy=True)

    def _read(self, index: int) -> np.ndarray:
        original = to_float(super()._read(index))
        made = decide(Canvas(original), [self._step], Options()).rendered(Options()).pixels
        return to_bytes(np.dstack([made, original]))

    def varied(self, step: int, side: int, zoom: tuple[float, ...], rng: np.random.Generator) -> np.ndarray:
        """A crop whose result differs from the task's own as real pictures do: in scale, strength and colour.

        That also wipes out faint traces of the original, which a block would otherwise learn to read.
        """
        cut = max(1, round(side / log_uniform(rng, min(zoom), max(zoom))))
        crop = max((self.sample(step, cut, rng, upright=True) for _ in range(_TRIES)), key=_change)
        after, before = (Canvas(np.ascontiguousarray(each)) for each in np.dsplit(crop, 2))
        original = before.resized(side, side).pixels
        if cut < side:  # or softness would tell an enlarged pair from a real close-up
            original = sharpen(original, rng.uniform(0, 2), rng)
            original = (original + rng.uniform(0, 0.02) * rng.standard_normal((side, side, 1), np.float32)).clip(0, 1)
        large = Canvas(original)
        made = Canvas.of(brought_back(large, before, after, self._step.task, large.whole), large.whole).pixels

        changed = cv2.GaussianBlur(np.abs(made - original).mean(2), (0, 0), 3)[..., None]
        changed = (changed / CLEAR_CHANGE).clip(0, 1) ** 2
        grey = made.mean(2, keepdims=True)
        other = grey + rng.uniform(0.3, 1.2) * (made - grey)
        other = (other - 0.4) * rng.uniform(0.6, 1.7) + 0.4 + rng.uniform(-0.1, 0.1)
        warmth = rng.triangular(-0.2, 0.03, 0.4) * np.array([1, 0, -1])
        other = other * (1 + warmth + rng.normal(0, 0.025, 3)).astype(np.float32)
        made = (made + changed * (other - made)).clip(0, 1)
        return np.dstack([jpeg(made, rng.uniform(55, 98), rng) if rng.random() < 0.6 else made, original])


def _change(crop: np.ndarray) -> float:
    return float(np.abs(crop[::4, ::4, :3] - crop[::4, ::4, 3:]).mean())
