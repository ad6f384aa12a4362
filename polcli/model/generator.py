"""Dec(fⁿ(Enc(x))): the one place where the method's formula is written."""

from collections.abc import Callable, Iterator

from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from polcli.model.autoencoder import Autoencoder
from polcli.model.block import Block

Step = Callable[[Tensor], Tensor]


def pad_to_multiple(pixels: Tensor, multiple: int) -> Tensor:
    """Repeat the last row and column of (B, C, H, W) until both sides divide by `multiple`."""
    height, width = pixels.shape[-2:]
    return F.pad(pixels, (0, -width % multiple, 0, -height % multiple), mode="replicate")


def powers(f: Step, z: Tensor, n: int) -> Iterator[Tensor]:
    """Yield z, f(z), ..., fⁿ(z). Each is computed only when it is asked for."""
    yield z
    for _ in range(n):
        z = f(z)
        yield z


def power(f: Step, z: Tensor, n: int) -> Tensor:
    """fⁿ(z), holding one embedding at a time."""
    for z in powers(f, z, n):  # noqa: B007, B020
        pass
    return z


class Generator(nn.Module):
    """A block between the encoder and the decoder, as one module that training can distribute."""

    def __init__(self, autoencoder: Autoencoder, block: Block) -> None:
        super().__init__()
        self.autoencoder = autoencoder
        self.block = block

    def forward(self, z: Tensor, n: int, stride: float = 1, recompute: bool = False) -> list[Tensor]:
        """The embeddings after 0 to n iterations, each `stride` times as long as the task's own.

        With `recompute`, activations are made again in the backward pass instead of being kept.
        """

        def f(z: Tensor) -> Tensor:
            if recompute:
                return checkpoint(self.block, z, stride, use_reentrant=False)
            return self.block(z, stride)

        return list(powers(f, z, n))

    def render(self, pixels: Tensor, n: int) -> Tensor:
        """(B, 3, H, W) from 0 to 1, of any size, after n iterations. Nothing is clipped."""
        z = self.autoencoder.encode(pad_to_multiple(pixels, self.block.spec.multiple))
        return self.autoencoder.decode(power(self.block, z, n))[..., : pixels.shape[2], : pixels.shape[3]]
