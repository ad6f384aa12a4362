"""The folders that a run reads, and the objective that learns from them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polcli.errors import UsageError
from polcli.team import Team
from polcli.training.blocks import Basis
from polcli.training.cycle import Cycle
from polcli.training.data.datasets import Item, Pictures, hold_back, pairs, singles
from polcli.training.data.degradations import REAL, Degradation
from polcli.training.data.pairs import Pairs
from polcli.training.multi import Multi
from polcli.training.objective import Objective
from polcli.training.one_sided import OneSided
from polcli.training.paired import Paired
from polcli.training.recipe import Recipe
from polcli.training.reconstruction import Reconstruction
from polcli.training.unpaired import Domains

_PAPER_ENLARGEMENT = 286 / 256  # CycleGAN crops its 256 px from 286


@dataclass(frozen=True)
class Inputs:
    """The folders and tasks that a run reads. Unlike the recipe, they never enter the task file."""

    clean: str | None = None
    source: str | None = None
    target: str | None = None
    neutral: str | None = None
    val: str | None = None
    init: str | None = None
    after: str | None = None
    autoencoder: str | None = None
    domains: tuple[tuple[str, str], ...] = ()  # names and folders

    @staticmethod
    def given(domains: tuple[tuple[str, str], ...] | None = None, **names: Any) -> "Inputs":
        """With paths made absolute, so that a run resumes from any folder. Shipped names stay names."""
        shipped = {key for key in ("init", "after") if names.get(key) and not Path(names[key]).suffix}
        return Inputs(
            **{k: v if k in shipped else str(Path(v).absolute()) for k, v in names.items() if v},
            domains=tuple((name, str(Path(folder).absolute())) for name, folder in domains or ()),
        )


def build(recipe: Recipe, inputs: Inputs, team: Team, basis: Basis) -> tuple[Objective, list[Item]]:
    """The objective, and all the pictures that it reads."""
    builder = {"unpaired": _unpaired, "multi": _multi, "autoencoder": _autoencoder}.get(recipe.objective, _paired)
    return builder(recipe, inputs, team, basis)


def _adversarial(recipe: Recipe) -> bool:
    return recipe.objective in ("unpaired", "multi")


def _to_train_on(items: list[Item], recipe: Recipe) -> Pictures:
    return Pictures(items, round(recipe.size * (_PAPER_ENLARGEMENT if recipe.is_paper and _adversarial(recipe) else 1)))


def _split(items: list[Item], val: list[Item] | None, recipe: Recipe) -> tuple[Pictures, Pictures]:
    train, val = (items, val) if val else hold_back(items, 64 if _adversarial(recipe) else 16)
    return _to_train_on(train, recipe), Pictures(val, recipe.size)


def _if_given(folder: str | None, *below: str) -> list[Item]:
    return singles(Path(folder, *below)) if folder else []


def _unpaired(recipe: Recipe, inputs: Inputs, team: Team, basis: Basis) -> tuple[Objective, list[Item]]:
    if not (inputs.source and inputs.target):
        raise UsageError("Give --source DIR and --target DIR, or --data DIR with trainA/ and trainB/ in it.")
    source, target, neutral = map(_if_given, (inputs.source, inputs.target, inputs.neutral))
    domains = Domains(
        *_split(source, _if_given(inputs.val), recipe),
        _to_train_on(target, recipe),
        _to_train_on(neutral, recipe) if neutral else None,
    )
    method = Cycle if recipe.method == "cycle" else OneSided
    return method(recipe, team, domains, basis), source + target + neutral


def _multi(recipe: Recipe, inputs: Inputs, team: Team, basis: Basis) -> tuple[Objective, list[Item]]:
    if len(inputs.domains) < 2:
        raise UsageError("A multi-domain task needs at least two domains; give --domain cat=DIR --domain dog=DIR.")
    found = [(_if_given(folder), _if_given(inputs.val, name)) for name, folder in inputs.domains]
    train, val = zip(*(_split(*each, recipe) for each in found), strict=True)
    return Multi(recipe, team, list(train), list(val), basis), [item for items, _ in found for item in items]


def _autoencoder(recipe: Recipe, inputs: Inputs, team: Team, basis: Basis) -> tuple[Objective, list[Item]]:
    if not inputs.clean:
        raise UsageError("Give --clean DIR, a folder of pictures of all kinds.")
    items, init = _if_given(inputs.clean), basis.space if basis.space.spec.widths else None
    return Reconstruction(recipe, team, *_split(items, _if_given(inputs.val), recipe), init), items


def _paired(recipe: Recipe, inputs: Inputs, team: Team, basis: Basis) -> tuple[Objective, list[Item]]:
    degradation = Degradation(recipe.degrade or [REAL])
    wants_real = any(line.is_real for line in degradation.lines)
    wants_clean = not all(line.is_real for line in degradation.lines)
    if bool(inputs.clean) != wants_clean or {bool(inputs.source), bool(inputs.target)} != {wants_real}:
        if recipe.objective == "refiner":
            raise UsageError("Give --clean DIR, a folder of the pictures that the task to refine was trained on.")
        raise UsageError(
            "Give --clean DIR with --degrade noise:5-50, or --source DIR with --target DIR, "
            "or all of them and also --degrade real."
        )
    clean_items = _if_given(inputs.clean)
    real_items = pairs(Path(inputs.source), Path(inputs.target)) if inputs.source and inputs.target else []
    clean, real = (None, None), (None, None)
    if clean_items:
        clean = _split(clean_items, _if_given(inputs.val, "clean" if real_items else ""), recipe)
    if real_items:
        held = pairs(Path(inputs.val, "source"), Path(inputs.val, "target")) if inputs.val else None
        real = _split(real_items, held, recipe)
    train, val = (Pairs(degradation, *each) for each in zip(clean, real, strict=True))
    return Paired(recipe, team, train, val, basis), clean_items + real_items
