"""The one interface behind which a task's networks run: ncnn on the CPU, torch on a GPU."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from polcli.model.task import Task

# (B, C, H, W), wherever the engine keeps it. It can be sliced, and passed between engines of one device.
Embedding = Any


class Engine(Protocol):
    """Each network takes several batches, which the engine may compute side by side, and gives a result for each.

    Pixels are float32 (B, 3, H, W) from 0 to 1. Any method may raise MemoryError.
    """

    patch_side: int  # the size in pixels at which it is fastest; 0 if larger is always better
    batch_size: int  # how many tiles keep it busy

    def encode(self, pixels: Sequence[np.ndarray]) -> Iterator[Embedding]: ...
    def iterate(self, embeddings: Sequence[Embedding]) -> Iterator[Embedding]: ...
    def decode(self, embeddings: Sequence[Embedding]) -> Iterator[np.ndarray]: ...

    def place(self, array: np.ndarray) -> Embedding:
        """An array, where it can be added to embeddings."""

    def fetch(self, z: Embedding) -> np.ndarray:
        """The embedding itself, for the discriminator."""


@lru_cache(16)
def engine_for(task: Task, device: str, to: str | None = None) -> Engine:
    # Each is imported only when needed: torch takes over a second and half a gigabyte.
    if device == "cpu":
        from polcli.engines.cpu import CpuEngine

        return CpuEngine(task.towards(to))
    from polcli.engines.gpu import GpuEngine

    return GpuEngine(task.towards(to), device, half=device.startswith("cuda"))
