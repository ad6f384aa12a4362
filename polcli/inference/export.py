"""A task as one ONNX file, with n as an input."""

import warnings

import torch
from torch import Tensor, nn

from polcli.errors import import_extra
from polcli.inference.steps import ChainStep
from polcli.model.modules import Autoencoder, Block, pad_to_multiple


class _Looped(nn.Module):
    """The generator with a loop that a graph can hold. Python's own would be unrolled for one n."""

    def __init__(self, step: ChainStep) -> None:
        super().__init__()
        task = step.task
        self.autoencoder, self.block = Autoencoder.of(task.space), Block.of(task.towards(step.to))
        self.label = torch.zeros(1, task.block.embedding.channels, 1, 1)
        step.enter(self.label)

    def forward(self, image: Tensor, n: Tensor) -> Tensor:
        z = self.autoencoder.encode(pad_to_multiple(image, self.block.spec.multiple))
        z = (z + self.label).contiguous()
        _, z = torch.while_loop(
            lambda done, z: done < n,
            lambda done, z: (done + 1, self.block(z).contiguous()),
            (torch.zeros_like(n), z),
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
