"""Networks on the CPU through ncnn, which starts at once and whose Winograd convolution saves multiplications."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import ncnn
import numpy as np

from polcli.devices import usable_cores
from polcli.engines.ncnn_graph import Layer, Net, weighted_sum
from polcli.model.ops import Network, Ops
from polcli.model.task import Task
from polcli.model.weights import Weights

_ASKED = os.environ.get("OMP_NUM_THREADS", "")
# ncnn counts all of the machine's physical cores, whatever this process may use.
_THREADS: int = max(1, int(_ASKED)) if _ASKED.isdecimal() else min(ncnn.Option().num_threads, usable_cores())
# Two inputs run at a time, on half of the threads each: while one is being copied, the other computes.
_LANES = min(2, _THREADS)


@cache
def _lanes() -> ThreadPoolExecutor:
    """ncnn runs only on these threads. A thread that has used OpenMP hangs when it does so again after a fork."""
    return ThreadPoolExecutor(_LANES)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_lanes.cache_clear)


class Compiled:
    """A network as a function on several float32 (B, C, H, W) arrays."""

    def __init__(self, network: Network, weights: Weights) -> None:
        self._net_for = cache(lambda threads: _lanes().submit(Net, network, weights, threads).result())

    def __call__(self, batches: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        net = self._net_for(_THREADS if len(batches) == 1 else _THREADS // _LANES)
        return _lanes().map(net, batches)


class CpuEngine:
    patch_side = 400  # ncnn's buffers then stay small, and are used again
    batch_size = 1

    def __init__(self, task: Task) -> None:
        def f(ops: Ops, z: Layer) -> Layer:
            return weighted_sum(z, task.block.residual(ops, z), task.block.step_size)

        self._encoder = Compiled(task.space.spec.encode, task.space.weights)
        self._block = Compiled(f, task.block_weights)
        self._decoder = Compiled(task.space.spec.decode, task.space.weights)

    def encode(self, pixels: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        return self._encoder(pixels)

    def iterate(self, embeddings: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        return self._block(embeddings)

    def decode(self, embeddings: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        return self._decoder(embeddings)

    def place(self, array: np.ndarray) -> np.ndarray:
        return array

    def fetch(self, z: np.ndarray) -> np.ndarray:
        return z
