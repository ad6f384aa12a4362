"""Ways to run one iteration of a block. Each is a function from embeddings (B, 32, H, W) to embeddings."""

from functools import lru_cache

import torch
from torch import Tensor

from polcli.model.block import Block
from polcli.model.generator import Step

# In the embedding, where a level is 4/255: an eighth of a level for each iteration.
_HALF_TOLERANCE = 0.002


class HalfPrecision:
    """The block in float16, for as long as that gives the same picture."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.trusted = True

    def __call__(self, z: Tensor) -> Tensor:
        if self.trusted:
            with torch.autocast(z.device.type, torch.float16):
                result = self.block(z)
            # A corner is also run in float32. Of that, only the part that cannot see the cut is compared.
            spec = self.block.spec
            side = 16 * spec.multiple
            exact = self.block(z[:1, :, : side + spec.reach // 2, : side + spec.reach // 2])
            error = (
                (exact - result[:1, :, : exact.shape[2], : exact.shape[3]])[:, :12, :side, :side].abs().max()
            )
            self.trusted = bool(result.isfinite().all() & (error < _HALF_TOLERANCE))
            if self.trusted:
                return result
        return self.block(z)


@lru_cache(16)
def engine_for(block: Block) -> Step:
    device = next(block.parameters()).device
    if device.type == "cpu":
        from polcli.inference.ncnn_engine import NcnnEngine

        return NcnnEngine(block)
    return HalfPrecision(block) if device.type == "cuda" else block
