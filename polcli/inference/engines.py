"""The narrow interface behind which networks run: ncnn on the CPU, torch on a GPU."""

from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from polcli.model.task import Task

# (B, C, H, W), wherever the engine keeps it. It can be sliced, and passed between engines of one device.
Embedding = Any


class Engine(Protocol):
    """Pixels are float32 (B, 3, H, W) from 0 to 1. Any method may raise MemoryError."""

    def encode(self, pixels: np.ndarray) -> Embedding: ...
    def step(self, z: Embedding) -> Embedding: ...
    def decode(self, z: Embedding) -> np.ndarray: ...

    def place(self, array: np.ndarray) -> Embedding:
        """An array, where it can be added to embeddings."""

    def fetch(self, z: Embedding) -> np.ndarray:
        """The embedding itself, for the discriminator."""


@lru_cache(16)
def engine_for(task: Task, device: str, to: str | None = None) -> Engine:
    task = task.towards(to)
    if device == "cpu":
        from polcli.inference.ncnn_engine import NcnnEngine

        return NcnnEngine(task)
    from polcli.inference.torch_engine import TorchEngine

    return TorchEngine(task, device, half=device.startswith("cuda"))
