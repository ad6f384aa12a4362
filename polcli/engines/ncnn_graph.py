"""Networks as ncnn graphs."""

from dataclasses import dataclass, field

import ncnn
import numpy as np

from polcli.model.ops import NORM_EPSILON, Conv, Network
from polcli.model.weights import Weights


@dataclass(eq=False)
class Layer:
    graph: "_Graph"
    definition: str  # ncnn's name for the kind of layer, then its numbered parameters
    inputs: tuple["Layer", ...] = ()
    weights: bytes = b""
    readers: list["Layer"] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.graph.layers.append(self)
        for each in self.inputs:
            each.readers.append(self)

    def __add__(self, other: "Layer") -> "Layer":
        return Layer(self.graph, "BinaryOp 0=0", (self, other))

    def __mul__(self, other: "Layer") -> "Layer":
        return Layer(self.graph, "BinaryOp 0=2", (self, other))


def weighted_sum(first: Layer, second: Layer, weight: float) -> Layer:
    """first + weight × second."""
    return Layer(first.graph, f"Eltwise 0=1 -23301=2,1.0,{weight:e}", (first, second))


class _Graph:
    """`Ops` that write down layers instead of computing."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.layers: list[Layer] = []

    def conv(self, name: str, conv: Conv, x: Layer) -> Layer:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        kind = "Deconvolution" if conv.transposed else "ConvolutionDepthWise" if conv.groups > 1 else "Convolution"
        zeros = conv.padding
        if conv.repeats:
            x, zeros = Layer(self, f"Padding 0={zeros} 1={zeros} 2={zeros} 3={zeros} 4=1", (x,)), 0
        shape = f"0={conv.outputs} 1={conv.kernel} 3={conv.stride} 4={zeros} 5=1 6={weight.size} 7={conv.groups}"
        if conv.transposed:
            weight, shape = weight.swapaxes(0, 1), f"{shape} 18={conv.output_padding}"
        return Layer(self, f"{kind} {shape}", (x,), bytes(4) + weight.tobytes() + bias.tobytes())

    def relu(self, x: Layer, slope: float = 0) -> Layer:
        return Layer(self, f"ReLU 0={slope:e}", (x,))

    def sigmoid(self, x: Layer) -> Layer:
        return Layer(self, "Sigmoid", (x,))

    def norm(self, x: Layer, channels: int) -> Layer:
        return Layer(self, f"InstanceNorm 0={channels} 1={NORM_EPSILON:e} 2=0", (x,))

    def halved(self, x: Layer) -> Layer:
        return Layer(self, "Pooling 0=1 1=4 2=2 3=1 5=1 6=0", (x,))

    def doubled(self, x: Layer) -> Layer:
        return Layer(self, "Interp 0=2 1=2.0 2=2.0", (x,))

    def text(self) -> str:
        """In ncnn's format, where a blob has one reader. The first is named 0, and the last by its place."""
        lines, blobs = [], 0
        unread: dict[Layer, list[str]] = {}
        for index, layer in enumerate(self.layers):
            kind, *parameters = layer.definition.split()
            inputs = [unread[each].pop() for each in layer.inputs]
            lines.append(" ".join([f"{kind} {index} {len(inputs)} 1", *inputs, str(index), *parameters]))
            unread[layer] = [str(index)]
            blobs += 1
            if len(layer.readers) > 1:
                unread[layer] = copies = [f"{index}.{copy}" for copy in range(len(layer.readers))]
                lines.append(" ".join([f"Split {index}.split 1 {len(copies)} {index}", *copies]))
                blobs += len(copies)
        return "\n".join(["7767517", f"{len(lines)} {blobs}", *lines, ""])


class Net:
    """A network as a function on float32 (B, C, H, W) arrays."""

    def __init__(self, network: Network, weights: Weights, threads: int) -> None:
        graph = _Graph(weights)
        self._output = str(graph.layers.index(network(graph, Layer(graph, "Input"))))
        self._weights = b"".join(layer.weights for layer in graph.layers)  # ncnn reads them in place
        self._net = ncnn.Net()
        options = self._net.opt
        options.num_threads = threads
        options.use_vulkan_compute = options.use_bf16_storage = False
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False
        # Tiles differ a little in size, and a pool that insists on a close fit would keep buffers for each.
        self._pool = ncnn.PoolAllocator()
        self._pool.set_size_compare_ratio(0.6)
        options.blob_allocator = options.workspace_allocator = self._pool
        self._net.load_param_mem(graph.text())
        self._net.load_model_mem(self._weights)

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        results = [self._one(np.ascontiguousarray(each)) for each in batch]
        return results[0][None] if len(results) == 1 else np.stack(results)

    def _one(self, x: np.ndarray) -> np.ndarray:
        with self._net.create_extractor() as extractor:
            extractor.input("0", ncnn.Mat(x))
            failed, result = extractor.extract(self._output)
        if failed:
            raise MemoryError
        return np.asarray(result)
