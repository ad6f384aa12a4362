"""A task on the CPU, through OpenVINO, which starts at once and uses bfloat16 where the processor has it."""

from functools import cache, cached_property, lru_cache, partial

import numpy as np

from polcli.engines.openvino_graph import LARGE, Compiled, Graph, Node, any_size, computes_in_bfloat16, with_channels
from polcli.model.autoencoder import CHANNELS, PIXEL_CHANNELS, folded, unfolded
from polcli.model.ops import Network, convolutions
from polcli.model.task import Task
from polcli.model.weights import Weights

# A graph for one size is twice as fast on small pictures. From so many iterations on, that repays making it.
_LONG = 10


def compiled(network: Network, weights: Weights) -> Compiled:
    """In float32."""
    first = next(iter(convolutions(network).values()))
    return Compiled(partial(network, Graph(weights)), any_size(first.inputs))


def _for_bfloat16(weight: np.ndarray) -> np.ndarray:
    """Round a kernel's taps from the largest down, and hand each one's error on to the next.

    That keeps their sum, and so the answer to a flat area. Plain rounding shifts the colours three times as much.
    """
    if weight.shape[2:] != (3, 3):
        return weight
    taps = weight.reshape(-1, 9).copy()
    kernels, error = np.arange(len(taps)), np.float32(0)
    for tap in np.argsort(-np.abs(taps)).T:
        exact = taps[kernels, tap] + error
        taps[kernels, tap] = nearest = ((exact.view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)
        error = exact - nearest
    return taps.reshape(weight.shape)


class CpuEngine:
    """`coarse` says that the picture has 8 bits, next to which bfloat16's rounding is small."""

    tile_side = 1024
    batch_size = 1

    def __init__(self, task: Task, coarse: bool = False) -> None:
        self._block, self._space, self._weights = task.block, task.space, task.block_weights
        self._bfloat16 = coarse and task.block.local and computes_in_bfloat16()
        if self._bfloat16:
            self._weights = {name: _for_bfloat16(weight) for name, weight in self._weights.items()}
        self._is_long = task.n_max >= _LONG
        self._blocks = lru_cache(4)(lambda shape: Compiled(self._f, shape, self._bfloat16))
        self._leaps = cache(lambda n: Compiled(partial(self._leap, n), any_size(PIXEL_CHANNELS), self._bfloat16))

    @cached_property
    def _coders(self) -> list[Compiled]:
        return [compiled(each, self._space.weights) for each in (self._space.spec.encode, self._space.spec.decode)]

    def _f(self, z: Node) -> Node:
        return z + self._change(self._weights, z)

    def _change(self, weights: Weights, z: Node) -> Node:
        return self._block.residual(Graph(weights), z) * np.array([self._block.step_size], np.float32)

    def _leap(self, n: int, pixels: Node) -> Node:
        """The first iteration reads no memory, and the last writes none. The changes are added up apart from the
        pixels, which so never pass through bfloat16.
        """
        reads = {"first.weight": self._weights["first.weight"][:, :PIXEL_CHANNELS]}
        writes = {name: self._weights[name][:PIXEL_CHANNELS] for name in ("last.weight", "last.bias")}
        if n == 1:
            return pixels + self._change(self._weights | reads | writes, pixels)
        start = with_channels(pixels, PIXEL_CHANNELS, CHANNELS)
        change = self._change(self._weights | reads, pixels)
        for _ in range(n - 2):
            change = change + self._change(self._weights, start + change)
        last = self._change(self._weights | writes, start + change)
        return pixels + (with_channels(change, CHANNELS, PIXEL_CHANNELS) + last)

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        return self._coders[0](pixels) if self._block.autoencoder else folded(pixels)

    def iterate(self, z: np.ndarray) -> np.ndarray:
        is_fixed = self._is_long and z[:, 0].size <= LARGE
        return self._blocks(z.shape if is_fixed else any_size(z.shape[1]))(z)

    def leap(self, z: np.ndarray, n: int) -> np.ndarray:
        """fⁿ in one graph, from an empty working memory. The result has only the pixels' channels."""
        return self._leaps(n)(z[:, :PIXEL_CHANNELS])

    def decode(self, z: np.ndarray) -> np.ndarray:
        return self._coders[1](z) if self._block.autoencoder else unfolded(z)

    def place(self, array: np.ndarray) -> np.ndarray:
        return array

    def fetch(self, z: np.ndarray) -> np.ndarray:
        return z
