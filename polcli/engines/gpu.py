"""A task on a GPU, through torch."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from polcli.devices import is_out_of_memory
from polcli.model.autoencoder import PIXEL_CHANNELS, STRIDE
from polcli.model.modules import Autoencoder, Block
from polcli.model.task import Task

# In the embedding, where a level is 4/255: a quarter of a level, shared among the iterations.
_HALF_TOLERANCE = 1 / 255
_CHECKED_SIDE = 64


@contextmanager
def _exactly() -> Iterator[None]:
    """cuDNN's default TF32 would round pixels to ten bits. The caller's setting is put back."""
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise MemoryError from None
        raise
    finally:
        convolutions.fp32_precision = before


class GpuEngine:
    tile_side = 1536
    batch_size = 2

    def __init__(self, task: Task, device: str, half: bool = False) -> None:
        self.device = torch.device(device)
        self.half = half and task.block.local  # turned off for good once it gives another picture
        self.tolerance = _HALF_TOLERANCE / task.n_max
        self.autoencoder, self.block = Autoencoder.of(task.space, device), Block.of(task, device)

    @_exactly()
    def encode(self, pixels: np.ndarray) -> Tensor:
        return self.autoencoder.encode(self.place(pixels))

    @_exactly()
    def decode(self, z: Tensor) -> np.ndarray:
        return self.fetch(self.autoencoder.decode(z))

    @_exactly()
    def iterate(self, z: Tensor) -> Tensor:
        if self.half:
            with torch.autocast(self.device.type, torch.float16):
                result = self.block(z)
            # A corner is also run in float32. Of that, only the part that cannot see the cut is compared.
            side = _CHECKED_SIDE + self.block.spec.reach // STRIDE
            error = self.block(z[:1, :, :side, :side]) - result[:1, :, :side, :side]
            worst = error[:, :PIXEL_CHANNELS, :_CHECKED_SIDE, :_CHECKED_SIDE].abs().max()
            self.half = bool(result.isfinite().all() & (worst < self.tolerance))
            if self.half:
                return result
        return self.block(z)

    def place(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    def fetch(self, z: Tensor) -> np.ndarray:
        return z.cpu().numpy()
