"""What the objectives that make a task share: blocks in training, and what they start from."""

import copy
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn

from polcli.model.architecture import BlockSpec
from polcli.model.modules import Autoencoder, Block, GainDiscriminator, Generator, PatchDiscriminator, arrays
from polcli.model.powers import power
from polcli.model.space import Space, shipped_space
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.objective import Objective
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position
from polcli.training.soap import Soap

# What the paper leaves unsaid is as in CycleGAN.
PAPER_BETAS = (0.5, 0.999)
_PAPER_SPREAD = 0.02


@dataclass(frozen=True)
class Basis:
    """What a run builds on."""

    space: Space = field(default_factory=shipped_space)
    init: Task | None = None
    after: Task | None = None
    domains: tuple[str, ...] = ()

    def block_spec(self, recipe: Recipe) -> BlockSpec:
        shape = recipe.widths, recipe.units_down, recipe.units_up, recipe.gated, recipe.step_size
        return BlockSpec(
            *shape, recipe.is_paper, recipe.blocks, self.space.spec.widths, self.domains, recipe.grain, recipe.units_top
        )


@torch.no_grad()
def start_as_the_paper(module: nn.Module) -> None:
    for name, parameter in module.named_parameters():
        # At that spread, a block's last layer would drown the embedding, which unlike CycleGAN's has no norm.
        drawn = parameter.ndim > 1 and not name.endswith("last.weight")
        parameter.normal_(0, _PAPER_SPREAD if drawn else 0)


class Learner(nn.Module):
    """A block in training, with the running average of its weights that users get."""

    def __init__(self, recipe: Recipe, spec: BlockSpec, init: Task | None) -> None:
        super().__init__()
        self.block = Block(spec)
        if recipe.is_paper:
            start_as_the_paper(self.block)
        if init:
            self._inherit(init)
        self.averaged = copy.deepcopy(self.block).requires_grad_(False)

    @torch.no_grad()
    def _inherit(self, init: Task) -> None:
        """Labels go by their domain's name, so that a task can be given further domains."""
        spec, known = self.block.spec, init.block.domains
        for name, parameter in self.block.named_parameters():
            if name.removesuffix(".weight") not in spec.label_shapes:
                parameter.copy_(torch.tensor(init.block_weights[name]))
                continue
            for domain in set(spec.domains) & set(known):
                parameter[:, spec.domains.index(domain)] = torch.tensor(
                    init.block_weights[name][:, known.index(domain)]
                )

    @torch.no_grad()
    def update_average(self, at: Position) -> None:
        decay = min(at.recipe.average, at.step / (at.step + 10))
        for average, weight in zip(self.averaged.parameters(), self.block.parameters(), strict=True):
            average.lerp_(weight, 1 - decay)


class BlockObjective(Objective):
    def __init__(self, recipe: Recipe, team: Team, basis: Basis) -> None:
        super().__init__(recipe, team)
        self.basis = basis
        self.after_block = basis.after and Block.of(basis.after, team.device)
        self.autoencoder = Autoencoder.of(basis.space, team.device)
        self.learner, self.generator = self.add_learner("block", basis.init)

    def state_dict(self) -> dict[str, Any]:
        """With any learned autoencoder, so that the run does not depend on the file that it came from."""
        learned = {"autoencoder": self.autoencoder.state_dict()} if self.autoencoder.spec.widths else {}
        return super().state_dict() | learned

    def add_learner(self, name: str, init: Task | None) -> tuple[Learner, nn.Module]:
        """A new block with its optimiser, and the generator through which to train it."""
        recipe = self.recipe
        learner = Learner(recipe, self.basis.block_spec(recipe), init)
        self.register(name, learner)
        if recipe.is_paper:
            self.optimisers[name] = torch.optim.Adam(
                learner.block.parameters(), betas=(recipe.momentum, PAPER_BETAS[1])
            )
        else:
            self.optimisers[name] = Soap(learner.block.parameters(), recipe.learning_rate, (recipe.momentum, 0.99))
        return learner, self.share(Generator(learner.block))

    def encode(self, pixels: Tensor, at: Position) -> Tensor:
        """Fresh embeddings or, with `--after`, what that task makes of them at a random n."""
        z = self.autoencoder.encode(pixels)
        if self.basis.after and self.after_block:
            z = power(self.after_block, z, int(at.shared_rng().integers(self.basis.after.n_max + 1, size=4)[3]))
        return z

    def task(
        self, name: str, learner: Learner, discriminator: GainDiscriminator | PatchDiscriminator, **more: Any
    ) -> Task:
        recipe, after = self.recipe, self.basis.after
        task = Task(
            name=name,
            block=learner.averaged.spec,
            block_weights=arrays(learner.averaged),
            discriminator=discriminator.spec,
            discriminator_weights=arrays(discriminator),
            n_min=recipe.n_min,
            n_max=recipe.n_max,
            size=recipe.size,
            aliases=recipe.aliases,
            description=recipe.description,
            after=after.digest if after else None,
            recipe=asdict(recipe),
            space=self.basis.space,
        )
        return replace(task, **more)
