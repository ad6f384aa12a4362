"""Setting up the networks that a run trains or consults."""

from typing import Any, TypeVar

import torch
from msgspec.structs import replace
from torch import nn

from polcli.devices import has_bfloat16
from polcli.metrics.backbones import Backbone
from polcli.model.discriminators import PaperSpec, PatchSpec
from polcli.model.modules import Block, PatchDiscriminator, arrays, load_arrays
from polcli.model.task import Task
from polcli.model.weights import Weights
from polcli.training.data.crops import Cropper
from polcli.training.recipe import AdversarialRecipe, Recipe

# What the paper leaves unsaid is as in CycleGAN.
PAPER_BETAS = (0.5, 0.999)
_PAPER_SPREAD = 0.02

Module = TypeVar("Module", bound=nn.Module)


def placed(module: Module, device: str) -> Module:
    return module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def mixed_precision(recipe: Recipe, device: str) -> torch.autocast:
    """bfloat16 where the device has it; on the CPU, only if the recipe asks."""
    enabled = has_bfloat16(device) and (device != "cpu" or recipe.bfloat16)
    return torch.autocast("cuda" if device.startswith("cuda") else "cpu", torch.bfloat16, enabled)


@torch.no_grad()
def start_as_the_paper(module: nn.Module) -> None:
    for name, parameter in module.named_parameters():
        # At that spread, a block's last layer would drown the embedding, which unlike CycleGAN's has no norm.
        drawn = parameter.ndim > 1 and not name.endswith("last.weight")
        parameter.normal_(0, _PAPER_SPREAD if drawn else 0)


def load_matching(module: nn.Module, weights: Weights) -> None:
    """All but the last layers, where the number of classes has changed."""
    fresh = arrays(module)
    load_arrays(module, fresh | {name: each for name, each in weights.items() if each.shape == fresh[name].shape})


def patch_discriminator(recipe: AdversarialRecipe, classes: int, init: Task | None, device: str) -> PatchDiscriminator:
    kind = PaperSpec if recipe.is_paper else PatchSpec
    discriminator = PatchDiscriminator(kind(recipe.discriminator_widths, recipe.branches, classes))
    if recipe.is_paper:
        start_as_the_paper(discriminator)
    if init and init.discriminator and replace(init.discriminator, classes=classes) == discriminator.spec:
        load_matching(discriminator, init.discriminator_weights)
    return placed(discriminator, device)


def adversary_optimiser(recipe: AdversarialRecipe, module: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.Adam(module.parameters(), betas=PAPER_BETAS if recipe.is_paper else (0.0, 0.99))


def load_backbone(recipe: AdversarialRecipe, device: str, **options: Any) -> Backbone:
    return placed(Backbone(recipe.backbone, features_only=True, **options), device)


def cropper_for(recipe: AdversarialRecipe, block: Block, discriminator: PatchDiscriminator, device: str) -> Cropper:
    """With sides that both networks can take."""
    return Cropper(recipe.crop, recipe.size, recipe.jitter, discriminator.spec.least_side, block.spec.multiple, device)
