"""A block in training."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from polcli.model import formula
from polcli.model.autoencoder import STRIDE
from polcli.model.formula import Power
from polcli.model.grain import grain
from polcli.model.modules import (
    Autoencoder,
    Block,
    GainDiscriminator,
    Labels,
    PatchDiscriminator,
    add_to_memory,
    arrays,
)
from polcli.model.task import Task
from polcli.training.basis import Basis
from polcli.training.data.datasets import sent
from polcli.training.losses.strength import strength_losses
from polcli.training.networks import PAPER_BETAS, mixed_precision, placed, start_as_the_paper
from polcli.training.recipe import TaskRecipe
from polcli.training.recipe_files import stored
from polcli.training.schedule import Position
from polcli.training.soap import Soap

# Values in the block's first layer, over all iterations, up to which activations are kept for the backward pass.
_KEPT_ACTIVATIONS = 48_000_000
_GRAIN_PLACES = 4096


class Learner:
    """The block, its optimiser, and the running average of its weights that users get."""

    def __init__(self, recipe: TaskRecipe, basis: Basis, init: Task | None, device: str) -> None:
        self.recipe, self.basis, self.device = recipe, basis, device
        self.autoencoder = Autoencoder.of(basis.space, device)
        self.after_block = Block.of(basis.after, device) if basis.after else None
        self.block = Block(basis.block_spec(recipe))
        if recipe.is_paper:
            start_as_the_paper(self.block)
        if init:
            _inherit(self.block, init)
        self.averaged = copy.deepcopy(self.block).requires_grad_(False)
        self.weights = placed(nn.ModuleDict({"block": self.block, "averaged": self.averaged}), device)
        self.optimiser: torch.optim.Optimizer
        if recipe.is_paper:
            self.optimiser = torch.optim.Adam(self.block.parameters(), betas=(recipe.momentum, PAPER_BETAS[1]))
        else:
            self.optimiser = Soap(self.block.parameters(), recipe.learning_rate, (recipe.momentum, 0.99))

    def after(self, at: Position) -> list[Power]:
        """The task of `--after`, if any, at a random n."""
        if not (self.basis.after and self.after_block):
            return []
        return [Power(self.after_block, int(at.shared_rng("after").integers(self.basis.after.n_max + 1)))]

    def iterate(self, z: Tensor, stride: float = 1, target: Tensor | None = None) -> Tensor:
        """Embeddings stay float32 in mixed precision, because each iteration adds to them."""
        with mixed_precision(self.recipe, self.device):
            return self.block(z, stride, target)

    def translate(
        self,
        pixels: Tensor,
        at: Position,
        labels: Labels | None = None,
        first: bool = False,
        move: Callable[[Tensor], Tensor] = lambda pixels: pixels,
    ) -> Tensor:
        """The result at this step's n. The `first` translation of a step follows the task of `--after`.

        `move` is applied to the input, and to its grain.
        """
        noise = self.draw_grain(pixels, at)
        if noise is not None and self.block.spec.smooth:
            noise = F.avg_pool2d(move(F.interpolate(noise, scale_factor=STRIDE)), STRIDE)
        elif noise is not None:  # its channels are the pixels of a patch, and move as those
            noise = F.pixel_unshuffle(move(F.pixel_shuffle(noise, STRIDE)), STRIDE)
        power = self._power(pixels, noise, labels, *at.strides())
        return formula.result(self.autoencoder, [*(self.after(at) if first else ()), power], move(pixels))

    def by_strengths(
        self,
        pixels: Tensor,
        at: Position,
        noise: Tensor | None = None,
        labels: Labels | None = None,
        firmness: float = 1,
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """What the block was given, its result at n_max, and the losses that make n a strength."""
        z = formula.embedding(self.autoencoder.encode(pixels), self.after(at))
        noise = self.draw_grain(pixels, at) if noise is None else noise
        path = list(formula.embeddings(z, [self._power(pixels, noise, labels, self.recipe.n_max)]))
        results = list(map(self.autoencoder.decode, path))
        f = partial(self.iterate, target=labels and labels.target[:1])
        return results[0], results[-1], strength_losses(f, path, results, at, firmness)

    def _power(self, pixels: Tensor, noise: Tensor | None, labels: Labels | None, n: int, stride: float = 1) -> Power:
        f = partial(self.iterate, stride=stride, target=labels and labels.target)
        spec = self.block.spec
        if pixels[:, 0].numel() / spec.embedding.stride**2 * spec.widths[0] * spec.blocks * n > _KEPT_ACTIVATIONS:
            f = partial(checkpoint, f, use_reentrant=False)
        return Power(f, n, partial(_enter, self.block, noise, labels))

    def draw_grain(self, pixels: Tensor, at: Position) -> Tensor | None:
        """For each picture's embedding, from a random place."""
        spec = self.block.spec
        return sent(drawn_grain(spec.smooth, len(pixels), pixels.shape[2], at), self.device) if spec.grain else None

    def given(self, pixels: Tensor, at: Position) -> Tensor:
        """What the first translation of a step starts from."""
        return formula.result(self.autoencoder, self.after(at), pixels)

    def results(self, pixels: Tensor, labels: Labels | None = None) -> list[Tensor]:
        """At each n from 0 to n_max, as users will get them."""
        spec, (height, width) = self.block.spec, (side // STRIDE for side in pixels.shape[2:])
        noise = sent(grain(spec.smooth, 0, 0, height, width)[None], self.device) if spec.grain else None
        f = partial(self.averaged, target=labels and labels.target)
        power = Power(f, self.recipe.n_max, partial(_enter, self.averaged, noise, labels))
        return [each.clamp(0, 1) for each in formula.results(self.autoencoder, [power], pixels)]

    @torch.no_grad()
    def update_average(self, at: Position) -> None:
        decay = min(self.recipe.average, at.step / (at.step + 10))
        torch._foreach_lerp_(list(self.averaged.parameters()), list(self.block.parameters()), 1 - decay)

    def task(self, name: str, discriminator: GainDiscriminator | PatchDiscriminator | None, **more: Any) -> Task:
        recipe, after = self.recipe, self.basis.after
        declared = ("purpose", "large_result", "crisp", "n_min", "n_max", "size", "aliases", "description")
        task = Task(
            name=name,
            block=self.averaged.spec,
            block_weights=arrays(self.averaged),
            discriminator=discriminator.spec if discriminator else None,
            discriminator_weights=arrays(discriminator) if discriminator else {},
            after=after.digest if after else None,
            recipe=stored(recipe),
            space=self.basis.space,
            **{key: getattr(recipe, key) for key in declared},
        )
        return replace(task, **more)


def drawn_grain(smooth: bool, count: int, side: int, at: Position) -> np.ndarray:
    """(count, C, h, w), for the embeddings of crops of that side."""
    places = at.rng("grain").integers(_GRAIN_PLACES, size=(count, 2))
    return np.stack([grain(smooth, top, left, side // STRIDE, side // STRIDE) for top, left in places])


def _enter(block: Block, noise: Tensor | None, labels: Labels | None, z: Tensor) -> Tensor:
    if noise is not None:
        z = add_to_memory(z, noise)
    return block.enter(z, labels.source) if labels else z


@torch.no_grad()
def _inherit(block: Block, init: Task) -> None:
    """Labels go by their domain's name, so that a task can be given further domains."""
    spec, known = block.spec, init.block.domains
    for name, parameter in block.named_parameters():
        if name.removesuffix(".weight") not in spec.label_shapes:
            parameter.copy_(torch.tensor(init.block_weights[name]))
            continue
        for domain in set(spec.domains) & set(known):
            parameter[:, spec.domains.index(domain)] = torch.tensor(init.block_weights[name][:, known.index(domain)])
