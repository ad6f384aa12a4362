"""The networks as torch modules, for training, GPUs and export."""

from functools import cache
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from polcli.model import architecture
from polcli.model.architecture import CHANGE_SCALE, BlockSpec, Conv, DiscriminatorSpec, Network, convolutions
from polcli.model.powers import powers
from polcli.model.task import Task, Weights, autoencoder_weights


def arrays(module: nn.Module) -> Weights:
    return {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in module.state_dict().items()}


def load_arrays(module: nn.Module, weights: Weights) -> None:
    module.load_state_dict({name: torch.tensor(np.asarray(array)) for name, array in weights.items()})


def pad_to_multiple(pixels: Tensor, multiple: int) -> Tensor:
    """Repeat the last row and column of (B, C, H, W) until both sides divide by `multiple`."""
    height, width = pixels.shape[-2:]
    return F.pad(pixels, (0, -width % multiple, 0, -height % multiple), mode="replicate")


class Layers(nn.Module):
    """The weights of some networks of `architecture`, and the operations that they ask for."""

    def __init__(self, *networks: Network) -> None:
        super().__init__()
        for name, conv in (layer for network in networks for layer in convolutions(network).items()):
            *path, leaf = name.split(".")
            parent: nn.Module = self
            for part in path:
                if not hasattr(parent, part):
                    parent.add_module(part, nn.Module())
                parent = parent.get_submodule(part)
            kind = nn.ConvTranspose2d if conv.transposed else nn.Conv2d
            parent.add_module(leaf, kind(*conv[:5], groups=conv.groups))

    def conv(self, name: str, conv: Conv, x: Tensor) -> Tensor:
        return self.get_submodule(name)(x)

    def relu(self, x: Tensor, slope: float = 0) -> Tensor:
        return F.leaky_relu(x, slope) if slope else F.relu(x)

    def sigmoid(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def frozen(self, weights: Weights, device: str) -> Self:
        load_arrays(self, weights)
        return self.requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


class Autoencoder(Layers):
    def __init__(self) -> None:
        super().__init__(architecture.encode, architecture.decode)

    def encode(self, pixels: Tensor) -> Tensor:
        """(B, 3, H, W) from 0 to 1, with even sides, to (B, 32, H/2, W/2)."""
        return architecture.encode(self, pixels.contiguous(memory_format=torch.channels_last))

    def decode(self, z: Tensor) -> Tensor:
        """The inverse of `encode`. Nothing is clipped."""
        return architecture.decode(self, z)


@cache
def shared_autoencoder(device: str = "cpu") -> Autoencoder:
    with torch.random.fork_rng([]):  # whether it was cached must not change a seeded run
        return Autoencoder().frozen(autoencoder_weights(), device)


class Block(Layers):
    def __init__(self, spec: BlockSpec) -> None:
        super().__init__(spec.residual)
        self.spec = spec
        with torch.no_grad():
            for parameter in self.get_submodule("last").parameters():
                parameter.mul_(0.1)  # near the identity, so that its powers start out stable

    @staticmethod
    def of(task: Task, device: str = "cpu") -> "Block":
        return Block(task.block).frozen(task.block_weights, device)

    def forward(self, z: Tensor, stride: float = 1) -> Tensor:
        """f(z) for (B, 32, H, W). Training may take `stride` iterations' worth in one."""
        return torch.add(z, self.spec.residual(self, z), alpha=self.spec.step_size * stride)


class GainDiscriminator(Layers):
    """Estimates the PSNR that further iterations would still gain, before and after the latest one."""

    def __init__(self, spec: DiscriminatorSpec) -> None:
        super().__init__(spec.votes)
        self.spec = spec
        # Until it has learned better it says "go on", so an interrupted run still gives a working task.
        nn.init.constant_(self.get_parameter("head.bias"), 2.0)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        """Embeddings (B, 32, H, W) to the two estimates of each branch, (B, branches, 2)."""
        votes = self.spec.votes(self, torch.cat([after, torch.asinh((after - before) * CHANGE_SCALE)], 1))
        # Each place votes with a weight, which lets one sharp corner speak for a picture that is all sky.
        weights, values = votes.reshape(len(votes), self.spec.branches, 2, 2, -1).unbind(2)
        return (weights.softmax(-1) * values).sum(-1)


class PatchDiscriminator(Layers):
    def __init__(self, spec: DiscriminatorSpec) -> None:
        super().__init__(spec.votes)
        self.spec = spec

    def forward(self, pixels: Tensor) -> Tensor:
        """(B, 3, H, W) from 0 to 1 to logits (B, branches, h, w)."""
        return self.spec.votes(self, pixels * 4 - 2)


class Generator(nn.Module):
    """Dec(fⁿ(Enc(x))) as one module, which training can distribute."""

    def __init__(self, autoencoder: Autoencoder, block: Block) -> None:
        super().__init__()
        self.autoencoder = autoencoder
        self.block = block

    def forward(self, z: Tensor, n: int, stride: float = 1, recompute: bool = False) -> list[Tensor]:
        """The embeddings after 0 to n iterations, each `stride` times as long as the task's own.

        With `recompute`, activations are made again in the backward pass instead of being kept.
        """

        def f(z: Tensor) -> Tensor:
            return checkpoint(self.block, z, stride, use_reentrant=False) if recompute else self.block(z, stride)

        return list(powers(f, z, n))
