"""The folders and tasks that a run reads. Unlike the recipe, they never enter the task file."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from polcli.errors import PolcliError, UsageError
from polcli.images.folders import scale_of_pairs
from polcli.training.data.datasets import Item, pairs, singles
from polcli.training.recipe import PairedRecipe, Recipe, ReverseRecipe


@dataclass(frozen=True)
class Inputs:
    clean: str | None = None
    source: str | None = None
    target: str | None = None
    neutral: str | None = None
    val: str | None = None
    init: str | None = None
    after: str | None = None
    reverse_of: str | None = None
    autoencoder: str | None = None
    domains: tuple[tuple[str, str], ...] = ()  # names and folders

    @staticmethod
    def given(domains: Sequence[tuple[str, Any]] | None = None, **names: Any) -> "Inputs":
        """With paths made absolute, so that a run resumes from any folder. Shipped names stay names."""
        shipped = {key for key in ("init", "after", "reverse_of") if names.get(key) and not Path(names[key]).suffix}
        return Inputs(
            **{key: name if key in shipped else str(Path(name).absolute()) for key, name in names.items() if name},
            domains=tuple((name, str(Path(folder).absolute())) for name, folder in domains or ()),
        )

    def resuming(self, stored: dict[str, Any]) -> "Inputs":
        """The stored ones, with any folders that have moved. The fingerprint tells if the pictures are the same."""
        kept = Inputs(**{each.name: stored.get(each.name, each.default) for each in fields(Inputs)})
        given = {key: value for key, value in asdict(self).items() if value}
        for key in given.keys() & {"init", "after", "reverse_of", "autoencoder"}:
            if given[key] != getattr(kept, key):
                option = key.replace("_", "-")
                raise PolcliError(
                    f"This run began with another --{option}, which --resume cannot change; leave it out."
                )
        names = list(dict(kept.domains))
        if self.domains and list(dict(self.domains)) != names:
            raise PolcliError(f"This run has the domains {', '.join(names)}; name them in that order, or none.")
        return replace(kept, **given)

    def check(self, stages: Sequence[Recipe]) -> None:
        """That these are the folders which the stages need."""
        objective = stages[0].objective
        if objective == "unpaired" and not (self.source and self.target):
            raise UsageError("Give --source DIR and --target DIR, or --data DIR with trainA/ and trainB/ in it.")
        if isinstance(stages[0], ReverseRecipe) and not self.reverse_of:
            raise UsageError("This recipe undoes another task; name that with --reverse-of TASK.")
        if objective == "style" and not (self.source and self.target):
            raise UsageError("Give --target with a painting or a folder of them, and --source DIR with any photos.")
        if objective == "noisy" and not self.source:
            raise UsageError("Give --source with a folder of noisy pictures, or with one stack.")
        if objective == "multi" and len(self.domains) < 2:
            raise UsageError("A multi-domain task needs at least two domains; give --domain cat=DIR --domain dog=DIR.")
        if objective == "autoencoder" and not self.clean:
            raise UsageError("Give --clean DIR, a folder of pictures of all kinds.")
        if objective == "refiner" and not self.clean:
            raise UsageError("Give --clean DIR, a folder of the pictures that the task to refine was trained on.")
        lines = [line for stage in stages if isinstance(stage, PairedRecipe) for line in stage.degradation().lines]
        real, simulated = any(line.is_real for line in lines), any(not line.is_real for line in lines)
        if lines and (bool(self.clean), bool(self.source), bool(self.target)) != (simulated, real, real):
            raise UsageError(
                "Give --clean DIR with --degrade noise:5-50, or --source DIR with --target DIR, "
                "or all of them and also --degrade real."
            )
        for stage in (each for each in stages if isinstance(each, PairedRecipe)):
            if real and stage.scale != self.scale:
                raise PolcliError(
                    f"The task is to have a scale of {stage.scale}, but the pairs have {self.scale}; "
                    "leave out --scale, or give other pairs."
                )

    @cached_property
    def scale(self) -> int:
        """Of the pairs, if there are any to be found."""
        paths = [Path(each) for each in (self.source, self.target) if each and Path(each).exists()]
        return scale_of_pairs(*paths) if len(paths) == 2 else 1

    def fingerprint(self, objective: str) -> str:
        """Of the names and sizes of the pictures to train on."""
        items = found(self.clean)
        if objective == "paired":
            items += found_pairs(self.source, self.target)
        elif objective == "style":
            items += found_styles(self.target) + found(self.source)
        else:
            for folder in (self.source, self.target, self.neutral, *dict(self.domains).values()):
                items += found(folder)
        names = [(path.name, path.stat().st_size) for item in items for path in item]
        return hashlib.sha256(ascii(names).encode()).hexdigest()


def found(folder: str | None, below: str = "") -> list[Item]:
    return singles(Path(folder, below)) if folder else []


def found_styles(target: str | None) -> list[Item]:
    """One picture, or those of a folder."""
    if target and not Path(target).exists():
        raise PolcliError(f"{target} does not exist; give a picture, or a folder of them.")
    return [(Path(target),)] if target and Path(target).is_file() else found(target)


def found_pairs(source: str | Path | None, target: str | Path | None) -> list[Item]:
    return pairs(Path(source), Path(target)) if source and target else []
