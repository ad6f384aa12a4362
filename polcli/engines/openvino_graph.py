"""Networks as OpenVINO graphs."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import ClassVar
from weakref import WeakSet

import numpy as np

from polcli.devices import is_out_of_memory, usable_cores
from polcli.model.ops import NORM_EPSILON, Conv
from polcli.model.weights import Weights

# OpenVINO's model converter reports each import to its makers. The rest does without it when it cannot be imported.
_CONVERTER = "openvino.tools.ovc"
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
import openvino  # noqa: E402
from openvino import Node  # noqa: E402
from openvino import opset13 as op  # noqa: E402

if sys.modules[_CONVERTER] is None:
    del sys.modules[_CONVERTER]

LARGE = 300 * 300  # places in an input; a network that is given more makes the others free their buffers


@cache
def _core() -> openvino.Core:
    return openvino.Core()


def computes_in_bfloat16() -> bool:
    return "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def _threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(asked)) if asked.isdecimal() else usable_cores()


def any_size(channels: int) -> tuple[int, ...]:
    """The shape of an input whose other sides are left open."""
    return -1, channels, -1, -1


def with_channels(x: Node, had: int, wanted: int) -> Node:
    """Cut, or filled up with zeros."""
    return op.pad(x, [0, 0, 0, 0], [0, wanted - had, 0, 0], "constant")


class Graph:
    """`Ops` that make nodes instead of computing. The weights say how many channels a layer has."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def conv(self, name: str, conv: Conv, x: Node) -> Node:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        strides, zeros, dilations = [conv.stride] * 2, [conv.padding] * 2, [1, 1]
        if conv.repeats:
            x, zeros = op.pad(x, [0, 0, *zeros], [0, 0, *zeros], "edge"), [0, 0]
        if conv.transposed:
            extra = [conv.output_padding] * 2
            x = op.convolution_backprop_data(x, weight, strides, None, zeros, zeros, dilations, output_padding=extra)
        elif conv.groups > 1:
            grouped = weight.reshape(conv.groups, -1, *weight.shape[1:])
            x = op.group_convolution(x, grouped, strides, zeros, zeros, dilations)
        else:
            x = op.convolution(x, weight, strides, zeros, zeros, dilations)
        return x + bias[None, :, None, None]

    def relu(self, x: Node, slope: float = 0) -> Node:
        return op.prelu(x, np.array([slope], np.float32)) if slope else op.relu(x)

    def sigmoid(self, x: Node) -> Node:
        return op.sigmoid(x)

    def norm(self, x: Node, channels: int) -> Node:
        return op.mvn(x, np.array([2, 3]), True, NORM_EPSILON, "inside_sqrt")

    def halved(self, x: Node) -> Node:
        return op.avg_pool(x, [2, 2], [1, 1], [1, 1], [4, 4], exclude_pad=True)

    def doubled(self, x: Node) -> Node:
        return op.interpolate(x, np.array([2, 2], np.float32), "linear_onnx", "scales", axes=np.array([2, 3]))


class Compiled:
    """A graph as a function on float32 (B, C, H, W) arrays.

    With `bfloat16` the layers compute in that. What is added after the last of them stays in float32.
    """

    _turn: ClassVar = threading.Lock()  # each network takes all threads, and runs one input at a time
    _with_buffers: ClassVar[WeakSet["Compiled"]] = WeakSet()

    def __init__(self, build: Callable[[Node], Node], shape: Sequence[int], bfloat16: bool = False) -> None:
        x = op.parameter(list(shape), np.float32)
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32",
            "INFERENCE_NUM_THREADS": _threads(),
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": 200,  # of kernels, which take a megabyte for each new size of picture
        }
        self._model = _core().compile_model(openvino.Model([build(x)], [x]), "CPU", settings)

    @classmethod
    def _free(cls, spared: "Compiled | None") -> None:
        for other in set(cls._with_buffers) - {spared}:
            other._model.release_memory()
        cls._with_buffers.clear()

    @classmethod
    def free_buffers(cls) -> None:
        with cls._turn:
            cls._free(spared=None)

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        with Compiled._turn:
            if batch[:, 0].size > LARGE:
                self._free(spared=self)
            self._with_buffers.add(self)
            request = self._model.create_infer_request()  # a new one, because the result lives in its memory
            try:
                return request.infer([np.ascontiguousarray(batch)], share_inputs=True, share_outputs=True)[0]
            except RuntimeError as error:
                if is_out_of_memory(error):
                    raise MemoryError from None
                raise


def _after_fork() -> None:
    Compiled._turn = threading.Lock()  # another thread may have held it


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
