"""A block on the CPU through ncnn, whose Winograd convolution does the same sums with fewer multiplications."""

import operator

import ncnn
import numpy as np
import torch
from torch import Tensor, fx, nn
from torch.nn import functional as F

from polcli.model.block import Block

# ncnn's layer for each function in a block, with its numbered parameters.
_LAYERS = {
    F.relu: "ReLU",
    torch.sigmoid: "Sigmoid",
    operator.add: "BinaryOp 0=0",
    operator.mul: "BinaryOp 0=2",
}


def _convolution(module: nn.Conv2d | nn.ConvTranspose2d, relu: bool) -> tuple[str, bytes]:
    transposed = isinstance(module, nn.ConvTranspose2d)
    weight = module.weight.transpose(0, 1) if transposed else module.weight
    assert module.bias is not None
    layer = (
        f"{'Deconvolution' if transposed else 'Convolution'} 0={module.out_channels} 1={module.kernel_size[0]} "
        f"3={module.stride[0]} 4={module.padding[0]} 5=1 6={weight.numel()} 9={int(relu)}"
    )
    return layer, bytes(4) + b"".join(each.detach().numpy().tobytes() for each in (weight, module.bias))


def _translate(block: Block) -> tuple[str, bytes]:
    """The block's graph and weights in ncnn's formats. It is traced, so the architecture is written once."""
    lines, weights, blobs = [], [], 0
    outputs: dict[fx.Node, list[str]] = {}  # a blob may be read only once, so each reader gets its own
    for node in fx.Tracer().trace(block, {"stride": 1}).nodes:
        last = node
        if node in outputs or not (node.name == "z" or any(each in outputs for each in node.all_input_nodes)):
            continue
        inputs = [outputs[each].pop() for each in node.all_input_nodes]
        if node.op == "placeholder":
            layer = "Input"
        elif node.op == "output":
            layer = "Noop"
        elif node.op == "call_module":
            fused = [user.target for user in node.users] == [F.relu]
            last = next(iter(node.users)) if fused else node
            layer, data = _convolution(block.get_submodule(str(node.target)), fused)  # type: ignore[arg-type]
            weights.append(data)
        elif node.target is torch.add:
            layer = f"Eltwise 0=1 -23301=2,1.0,{node.kwargs['alpha']:e}"
        else:
            layer = _LAYERS[node.target]  # type: ignore[index]
        kind, *parameters = layer.split()
        lines.append(" ".join([kind, node.name, str(len(inputs)), "1", *inputs, node.name, *parameters]))
        outputs[last] = [node.name]
        blobs += 1
        if len(last.users) > 1:
            outputs[last] = copies = [f"{node.name}.{index}" for index in range(len(last.users))]
            lines.append(" ".join(["Split", f"{node.name}.split", "1", str(len(copies)), node.name, *copies]))
            blobs += len(copies)
    return "\n".join(["7767517", f"{len(lines)} {blobs}", *lines, ""]), b"".join(weights)


class NcnnEngine:
    def __init__(self, block: Block) -> None:
        self._net = ncnn.Net()
        options = self._net.opt
        options.num_threads = torch.get_num_threads()
        options.use_vulkan_compute = False
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False
        options.use_bf16_storage = False
        graph, self._weights = _translate(block)  # ncnn reads the weights in place, so they must outlive it
        self._net.load_param_mem(graph)
        self._net.load_model_mem(self._weights)

    def __call__(self, z: Tensor) -> Tensor:
        results = [self._one(each.contiguous().numpy()) for each in z]
        return torch.from_numpy(results[0][None] if len(results) == 1 else np.stack(results))

    def _one(self, z: np.ndarray) -> np.ndarray:
        with self._net.create_extractor() as extractor:
            extractor.input("z", ncnn.Mat(z))
            failed, result = extractor.extract("output")
        if failed:
            raise MemoryError
        return np.asarray(result)
