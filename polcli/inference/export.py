"""A task as one ONNX file, with n as an input."""

import warnings

import torch
from torch import Tensor, nn

from polcli.errors import import_extra
from polcli.inference.steps import ChainStep
from polcli.model.grain import PERIOD
from polcli.model.modules import Autoencoder, Block, add_to_memory, pad_to_multiple


class _Looped(nn.Module):
    """The generator with a loop that a graph can hold. Python's own would be unrolled for one n."""

    def __init__(self, step: ChainStep) -> None:
        super().__init__()
        task = step.task
        self.autoencoder, self.block = Autoencoder.of(task.space), Block.of(task.towards(step.to))
        memory = step.memory(0, 0, PERIOD, PERIOD)
        self.memory = None if memory is None else torch.tensor(memory)

    def forward(self, image: Tensor, n: Tensor) -> Tensor:
        z = self.autoencoder.encode(pad_to_multiple(image, self.block.spec.multiple))
        if self.memory is not None:
            rows, columns = (torch.arange(z.shape[axis]) % self.memory.shape[axis - 1] for axis in (2, 3))
            z = add_to_memory(z, self.memory.index_select(1, rows).index_select(2, columns))
        _, z = torch.while_loop(
            lambda done, z: done < n,
            lambda done, z: (done + 1, self.block(z).contiguous()),
            (torch.zeros_like(n), z.contiguous()),
        )
        output = self.autoencoder.decode(z).narrow(2, 0, image.shape[2]).narrow(3, 0, image.shape[3]).clamp(0, 1)
        return torch.where(n > 0, output, image)  # a learned autoencoder is not exact


def to_onnx(step: ChainStep) -> bytes:
    """`image` (float32, 1×3×H×W, 0 to 1) and `n` (int64 scalar) in, `output` out."""
    import_extra("onnxscript", "export", "Export")
    free = torch.export.Dim.DYNAMIC
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Looped(step).eval(),
            (torch.rand(1, 3, 99, 131), torch.tensor(2)),
            input_names=["image", "n"],
            output_names=["output"],
            dynamic_shapes=({2: free, 3: free}, None),
            verbose=False,
        )
    assert program
    return program.model_proto.SerializeToString()
