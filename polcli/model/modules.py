"""The networks as torch modules, for training, GPUs and export."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polcli.model.autoencoder import AutoencoderSpec, Space
from polcli.model.block import BlockSpec
from polcli.model.discriminators import Estimates, GainSpec, PatchSpec
from polcli.model.ops import NORM_EPSILON, Conv, Network, convolutions
from polcli.model.task import Task
from polcli.model.weights import Weights


def arrays(module: nn.Module) -> Weights:
    return {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in module.state_dict().items()}


def load_arrays(module: nn.Module, weights: Weights) -> None:
    module.load_state_dict({name: torch.tensor(np.asarray(array)) for name, array in weights.items()})


def pad_to_multiple(pixels: Tensor, multiple: int) -> Tensor:
    """Repeat the last row and column of (B, C, H, W) until both sides divide by `multiple`."""
    height, width = pixels.shape[-2:]
    return F.pad(pixels, (0, -width % multiple, 0, -height % multiple), mode="replicate")


def add_to_memory(z: Tensor, maps: Tensor) -> Tensor:
    """Add grain or label maps to an embedding's last channels."""
    return z + F.pad(maps, (0, 0, 0, 0, z.shape[1] - maps.shape[-3], 0))


class _Elementwise:
    """The operations that have no weights."""

    def relu(self, x: Tensor, slope: float = 0) -> Tensor:
        return F.leaky_relu(x, slope) if slope else F.relu(x)

    def sigmoid(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def norm(self, x: Tensor, channels: int) -> Tensor:
        centred = x - x.mean((2, 3), keepdim=True)  # torch's own refuses a single cell
        return centred * (centred.square().mean((2, 3), keepdim=True) + NORM_EPSILON).rsqrt()

    def halved(self, x: Tensor) -> Tensor:
        return F.avg_pool2d(x, 4, 2, 1, count_include_pad=False)

    def doubled(self, x: Tensor) -> Tensor:
        return F.interpolate(x, scale_factor=2, mode="bilinear")


class Layers(nn.Module, _Elementwise):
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
            if conv.transposed:
                parent.add_module(leaf, nn.ConvTranspose2d(*conv[:5], conv.output_padding))
            else:
                mode: Any = "replicate" if conv.repeats else "zeros"
                parent.add_module(leaf, nn.Conv2d(*conv[:5], groups=conv.groups, padding_mode=mode))

    def conv(self, name: str, conv: Conv, x: Tensor) -> Tensor:
        return self.get_submodule(name)(x)

    def frozen(self, weights: Weights, device: str) -> Self:
        load_arrays(self, weights)
        return self.requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


class Autoencoder(Layers):
    def __init__(self, spec: AutoencoderSpec) -> None:
        super().__init__(spec.encode, spec.decode)
        self.spec = spec

    @staticmethod
    def of(space: Space, device: str = "cpu") -> "Autoencoder":
        with torch.random.fork_rng([]):  # loading must not change a seeded run
            return Autoencoder(space.spec).frozen(space.weights, device)

    def encode(self, pixels: Tensor) -> Tensor:
        """(B, 3, H, W) from 0 to 1, with sides that divide by the stride, to an embedding."""
        return self.spec.encode(self, pixels.contiguous(memory_format=torch.channels_last))

    def decode(self, z: Tensor) -> Tensor:
        """The inverse of `encode`. Nothing is clipped."""
        return self.spec.decode(self, z)


class Labels(NamedTuple):
    """For each picture of a batch, the index of a domain."""

    source: Tensor
    target: Tensor


@dataclass(frozen=True)
class _Steered(_Elementwise):
    """A block's operations, with each picture's target map added inside."""

    block: "Block"
    maps: Tensor

    def conv(self, name: str, conv: Conv, x: Tensor) -> Tensor:
        x, part = self.block.conv(name, conv, x), self.block.spec.steered.get(name)
        return x + self.maps[:, part].to(x) if part else x


class Block(Layers):
    def __init__(self, spec: BlockSpec) -> None:
        super().__init__(spec.residual)
        self.spec = spec
        for name, (outputs, domains) in spec.label_shapes.items():
            self.add_module(name, nn.Linear(domains, outputs, bias=False))
        with torch.no_grad():
            for name, parameter in self.named_parameters():
                if name.split(".")[-2] in ("last", "target"):
                    parameter.mul_(0.1)  # near the identity, so that its powers start out stable

    @staticmethod
    def of(task: Task, device: str = "cpu") -> "Block":
        with torch.random.fork_rng([]):
            return Block(task.block).frozen(task.block_weights, device)

    def _maps(self, layer: str, domains: Tensor) -> Tensor:
        """A linear layer of a one-hot label is one of its columns."""
        return self.get_parameter(f"{layer}.weight").T[domains, :, None, None]

    def enter(self, z: Tensor, source: Tensor) -> Tensor:
        """Add the source's label map."""
        return add_to_memory(z, self._maps("source", source))

    def forward(self, z: Tensor, stride: float = 1, target: Tensor | None = None) -> Tensor:
        """f(z) for (B, C, H, W). Training may take `stride` iterations' worth in one."""
        ops = self if target is None else _Steered(self, self._maps("target", target))
        return torch.add(z, self.spec.residual(ops, z), alpha=self.spec.step_size * stride)


class GainDiscriminator(Layers):
    def __init__(self, spec: GainSpec) -> None:
        super().__init__(spec.votes)
        self.spec = spec
        # Until it has learned better it says "go on", so an interrupted run still gives a working task.
        nn.init.constant_(self.get_parameter("head.bias"), 2.0)

    def forward(self, before: Tensor, after: Tensor) -> Estimates:
        """From the embeddings (B, C, H, W) on either side of an iteration."""
        return self.spec.pooled(self.spec.votes(self, self.spec.seen(before, after, torch)), torch)


class PatchDiscriminator(Layers):
    def __init__(self, spec: PatchSpec) -> None:
        super().__init__(spec.votes)
        self.spec = spec

    def forward(self, pixels: Tensor) -> Tensor:
        """(B, 3, H, W) from 0 to 1 to logits (B, branches, 1 + classes, h, w)."""
        return self.spec.votes(self, self.spec.seen(pixels)).float().unflatten(1, (self.spec.branches, -1))
