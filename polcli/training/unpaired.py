"""What the two methods of `train unpaired` share: the domains, and validation."""

from dataclasses import dataclass

import torch

from polcli.model.powers import powers
from polcli.team import Team
from polcli.training.adversarial import Adversarial
from polcli.training.blocks import Basis
from polcli.training.data.datasets import Pictures
from polcli.training.objective import Validation, to_picture
from polcli.training.recipe import Recipe


@dataclass(frozen=True)
class Domains:
    source: Pictures
    val: Pictures  # held-back source pictures
    target: Pictures
    neutral: Pictures | None


class Unpaired(Adversarial):
    def __init__(self, recipe: Recipe, team: Team, domains: Domains, basis: Basis) -> None:
        super().__init__(recipe, team, basis)
        self.domains = domains

    @torch.no_grad()
    def validate(self) -> Validation:
        n_max, val = self.recipe.n_max, self.domains.val
        shown = sorted({0, n_max // 4, n_max // 2, n_max})
        results, changes, sheet = [], [], []
        for index in range(len(val)):
            path = powers(self.learner.averaged, self.start(self.middle(val, index)), n_max)
            outputs = {n: self.autoencoder.decode(z).clamp(0, 1) for n, z in enumerate(path) if n in shown}
            results.append(outputs[n_max])
            changes.append((outputs[n_max] - outputs[0]).abs().mean(1).cpu().median() * 255)
            if index < 8:
                sheet.append([(f"n = {n}", to_picture(output[0])) for n, output in outputs.items()])
        kid = self.kid(results, self.domains.target)
        return Validation({"kid": kid, "median_change": float(torch.stack(changes).mean())}, sheet, loss=kid)
