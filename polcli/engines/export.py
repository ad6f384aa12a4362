"""A task as one ONNX file, with n as an input."""

import warnings

import torch
from torch import Tensor, nn

from polcli.errors import import_extra
from polcli.model import formula
from polcli.model.grain import grain_tiles
from polcli.model.modules import Autoencoder, Block, add_to_memory, pad_to_multiple
from polcli.model.task import Task


class _Exported(nn.Module):
    def __init__(self, task: Task, source: str | None, to: str | None, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.autoencoder, self.block = Autoencoder.of(task.space), Block.of(task.towards(to))
        self.source = None if source is None else torch.tensor(task.source_map(source))
        self.grain = (
            [list(map(torch.tensor, each)) for each in grain_tiles(task.block.smooth)] if task.block.grain else []
        )

    def _enter(self, z: Tensor) -> Tensor:
        if self.source is not None:
            z = add_to_memory(z, self.source)
        if not self.grain:
            return z
        rows, columns = torch.arange(z.shape[2]), torch.arange(z.shape[3])

        def repeated(tile: Tensor) -> Tensor:
            return tile.index_select(0, rows % len(tile)).index_select(1, columns % len(tile))

        return add_to_memory(z, torch.stack([torch.stack(list(map(repeated, each))).sum(0) for each in self.grain]))

    def forward(self, image: Tensor, n: Tensor) -> Tensor:
        def looped(z: Tensor) -> Tensor:
            """fⁿ as one node of the graph. Python's own loop would be unrolled for one n."""
            return torch.while_loop(
                lambda done, z: done < n,
                lambda done, z: (done + 1, self.block(z).contiguous()),
                (torch.zeros_like(n), z.contiguous()),
            )[1]

        if self.scale > 1:
            image = nn.functional.interpolate(image, scale_factor=self.scale, mode="bicubic").clamp(0, 1)
        padded = pad_to_multiple(image, self.block.spec.multiple)
        output = formula.result(self.autoencoder, [formula.Power(looped, 1, self._enter)], padded)
        output = output.narrow(2, 0, image.shape[2]).narrow(3, 0, image.shape[3]).clamp(0, 1)
        return torch.where(n > 0, output, image)  # a learned autoencoder is not exact


def to_onnx(task: Task, source: str | None, to: str | None, scale: int = 1) -> bytes:
    """`image` (float32, 1×3×H×W, 0 to 1) and `n` (int64 scalar) in, `output` out."""
    import_extra("onnxscript", "export", "Export")
    free = torch.export.Dim.DYNAMIC
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Exported(task, source, to, scale).eval(),
            (torch.rand(1, 3, 99, 131), torch.tensor(2)),
            input_names=["image", "n"],
            output_names=["output"],
            dynamic_shapes=({2: free, 3: free}, None),
            verbose=False,
        )
    assert program
    return program.model_proto.SerializeToString()
