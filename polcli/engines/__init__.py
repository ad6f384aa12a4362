"""The one interface behind which a task's networks run: OpenVINO on the CPU, torch on a GPU."""

from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from polcli.model.task import Task

# (B, C, H, W), wherever the engine keeps it. It can be sliced, and passed between engines of one device.
Embedding = Any


class Engine(Protocol):
    """Pixels are float32 (B, 3, H, W) from 0 to 1. Any method may raise MemoryError."""

    tile_side: int  # in pixels: margins cost less on larger tiles, and buffers more
    batch_size: int  # how many tiles keep it busy

    def encode(self, pixels: np.ndarray) -> Embedding: ...
    def iterate(self, z: Embedding) -> Embedding: ...
    def decode(self, z: Embedding) -> np.ndarray: ...

    def place(self, array: np.ndarray) -> Embedding:
        """An array, where it can be added to embeddings."""

    def fetch(self, z: Embedding) -> np.ndarray:
        """The embedding itself, for the discriminator."""


@lru_cache(16)
def engine_for(task: Task, device: str, to: str | None = None, coarse: bool = False) -> Engine:
    """`coarse` says that the picture has 8 bits."""
    # Each is imported only when needed: torch takes over a second and half a gigabyte.
    if device == "cpu":
        from polcli.engines.cpu import CpuEngine

        return CpuEngine(task.towards(to), coarse)
    from polcli.engines.gpu import GpuEngine

    return GpuEngine(task.towards(to), device, half=device.startswith("cuda"))
