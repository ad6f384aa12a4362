"""A task on the CPU through ncnn, which starts at once and whose Winograd convolution saves multiplications."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from polcli.inference.ncnn_graph import THREADS, Compiled, Layer
from polcli.inference.tiling import Box, tiles
from polcli.model.architecture import CHANNELS, STRIDE, Network, Ops
from polcli.model.task import Task
from polcli.model.weights import Weights

_PATCH_SIDE = 400
_LANES = min(2, THREADS)
_PIXELS, _EMBEDDING = (3, 1), (CHANNELS, STRIDE)  # channels, and pixels to a cell


class _Patchwise:
    """A network that takes a large input in patches, so that its buffers stay small and are used again.

    Two patches run at a time, on half of the threads each: while one is being copied, the other computes.
    """

    def __init__(
        self, network: Network, weights: Weights, kinds: tuple[tuple[int, int], ...], reach: int, multiple: int
    ) -> None:
        self.network, self.weights, self.reach, self.multiple = network, weights, reach, multiple
        (_, self.cell_in), (self.channels, self.cell_out) = kinds

    @cached_property
    def _alone(self) -> Compiled:
        return Compiled(self.network, self.weights)

    @cached_property
    def _in_lane(self) -> Compiled:
        return Compiled(self.network, self.weights, THREADS // _LANES)

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        whole = Box(0, 0, batch.shape[2] * self.cell_in, batch.shape[3] * self.cell_in)
        patches = tiles(whole, max(_PATCH_SIDE, 5 * self.reach), self.multiple)
        if len(batch) == len(patches) == 1:
            return self._alone(batch)
        compiled = self._in_lane
        result = np.empty((len(batch), self.channels, *(side // self.cell_out for side in whole.size)), np.float32)

        def compute(job: tuple[int, Box]) -> None:
            index, inner = job
            outer = inner.grown(self.reach).within(whole)
            computed = compiled(batch[index, None, :, *outer.slices(whole, self.cell_in)])[0]
            result[index, :, *inner.slices(whole, self.cell_out)] = computed[:, *inner.slices(outer, self.cell_out)]

        with ThreadPoolExecutor(_LANES) as lanes:
            list(lanes.map(compute, [(index, patch) for index in range(len(batch)) for patch in patches]))
        return result


class NcnnEngine:
    def __init__(self, task: Task) -> None:
        block, space = task.block, task.space

        def f(ops: Ops, z: Layer) -> Layer:
            return Layer(z.graph, f"Eltwise 0=1 -23301=2,1.0,{block.step_size:e}", (z, block.residual(ops, z)))

        def compiled(
            network: Network, weights: Weights, kinds: tuple[tuple[int, int], ...], reach: int, multiple: int
        ) -> Callable[[np.ndarray], np.ndarray]:
            return _Patchwise(network, weights, kinds, reach, multiple) if block.local else Compiled(network, weights)

        self.encode = compiled(space.spec.encode, space.weights, (_PIXELS, _EMBEDDING), 0, STRIDE)
        self.step = compiled(f, task.block_weights, (_EMBEDDING, _EMBEDDING), block.reach, block.multiple)
        self.decode = compiled(space.spec.decode, space.weights, (_EMBEDDING, _PIXELS), 0, STRIDE)

    def place(self, array: np.ndarray) -> np.ndarray:
        return array

    def fetch(self, z: np.ndarray) -> np.ndarray:
        return z
