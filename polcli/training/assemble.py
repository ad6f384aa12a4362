"""An objective, with the pictures that it learns from."""

from dataclasses import replace
from pathlib import Path

import torch

from polcli.team import Team
from polcli.training.basis import Basis
from polcli.training.data.crops import Domains
from polcli.training.data.datasets import Item, Pictures, hold_back
from polcli.training.data.pairs import Pairs
from polcli.training.data.tiles import read_tiles
from polcli.training.inputs import Inputs, found, found_pairs, found_styles
from polcli.training.objectives.autoencoder import Reconstruction
from polcli.training.objectives.base import Objective
from polcli.training.objectives.cycle import Cycle
from polcli.training.objectives.multi import MultiCycle
from polcli.training.objectives.multi_one_sided import MultiOneSided
from polcli.training.objectives.noisy import Noisy
from polcli.training.objectives.one_sided import OneSided
from polcli.training.objectives.paired import Paired
from polcli.training.objectives.reverse import Reverse
from polcli.training.objectives.style import Style
from polcli.training.recipe import (
    AdversarialRecipe,
    CycleRecipe,
    MultiOneSidedRecipe,
    MultiRecipe,
    OneSidedRecipe,
    PairedRecipe,
    Recipe,
    RestoringRecipe,
    ReverseRecipe,
    StyleRecipe,
)

_PAPER_ENLARGEMENT = 286 / 256  # CycleGAN crops its 256 px from 286
_STYLE_SIZE = 2 / 3  # of the working size, so that modest photos have as much fine detail as a camera's, shrunk


def assemble(recipe: Recipe, inputs: Inputs, team: Team, basis: Basis) -> Objective:
    torch.manual_seed(recipe.seed)  # which also makes every process start from the same weights
    if isinstance(recipe, PairedRecipe):
        return Paired(recipe, team, *_pairs(recipe, inputs), basis)
    if isinstance(recipe, RestoringRecipe):
        return Noisy(recipe, team, read_tiles([path for (path,) in found(inputs.source)]), basis)
    if isinstance(recipe, StyleRecipe):
        smaller = replace(recipe, size=round(recipe.size * _STYLE_SIZE))
        photos, held_back = _split(found(inputs.source), found(inputs.val), smaller)
        return Style(recipe, team, photos, held_back, found_styles(inputs.target), basis)
    if isinstance(recipe, MultiRecipe):
        sets = [_split(found(folder), found(inputs.val, name), recipe) for name, folder in inputs.domains]
        train, val = [each[0] for each in sets], [each[1] for each in sets]
        if isinstance(recipe, MultiOneSidedRecipe):
            return MultiOneSided(recipe, team, train, val, _neutral(recipe, inputs), basis)
        return MultiCycle(recipe, team, train, val, basis)
    if isinstance(recipe, OneSidedRecipe):
        return OneSided(recipe, team, _domains(recipe, inputs), basis)
    if isinstance(recipe, ReverseRecipe):
        return Reverse(recipe, team, _domains(recipe, inputs), basis)
    if isinstance(recipe, CycleRecipe):
        return Cycle(recipe, team, _domains(recipe, inputs), basis)
    init = basis.space if basis.space.spec.widths else None
    return Reconstruction(recipe, team, *_split(found(inputs.clean), found(inputs.val), recipe), init)


def _pictures(items: list[Item], recipe: Recipe, to_train_on: bool = True) -> Pictures:
    enlarged = to_train_on and recipe.is_paper and isinstance(recipe, AdversarialRecipe)
    size = round(recipe.size * _PAPER_ENLARGEMENT) if enlarged else recipe.size
    return Pictures(items, size, to_restore=getattr(recipe, "purpose", None) == "restoration")


def _split(items: list[Item], val: list[Item], recipe: Recipe) -> tuple[Pictures, Pictures]:
    if not val:
        items, val = hold_back(items, 64 if isinstance(recipe, AdversarialRecipe) else 16)
    return _pictures(items, recipe), _pictures(val, recipe, to_train_on=False)


def _domains(recipe: Recipe, inputs: Inputs) -> Domains:
    source, val = _split(found(inputs.source), found(inputs.val), recipe)
    return Domains(source, val, _pictures(found(inputs.target), recipe), _neutral(recipe, inputs))


def _neutral(recipe: Recipe, inputs: Inputs) -> Pictures | None:
    return _pictures(found(inputs.neutral), recipe) if inputs.neutral else None


def _pairs(recipe: PairedRecipe, inputs: Inputs) -> tuple[Pairs, Pairs]:
    """To train on, and to validate on."""
    degradation = recipe.degradation()
    clean = clean_val = real = real_val = None
    if any(not line.is_real for line in degradation.lines):
        clean, clean_val = _split(found(inputs.clean), found(inputs.val, "clean" if inputs.source else ""), recipe)
    if any(line.is_real for line in degradation.lines):
        held = found_pairs(Path(inputs.val, "source"), Path(inputs.val, "target")) if inputs.val else []
        real, real_val = _split(found_pairs(inputs.source, inputs.target), held, recipe)
        real.grid = real_val.grid = recipe.scale
    return Pairs(degradation, clean, real), Pairs(degradation, clean_val, real_val)
