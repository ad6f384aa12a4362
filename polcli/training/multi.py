"""One block for several domains, after the multi-branch discriminator paper (arXiv 1901.10895).

`cycle` has StarGAN's losses. `one-sided` is taught on a frozen backbone's features instead.
Either way, the class heads in the task file learn to name a picture's domain.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.model.modules import Labels
from polcli.model.powers import power
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.adversarial import Adversarial, frozen, range_loss
from polcli.training.blocks import Basis
from polcli.training.data.counterparts import find_counterparts
from polcli.training.data.datasets import Pictures, to_batch
from polcli.training.objective import Validation, to_picture
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position
from polcli.training.teacher import Teacher

_OCCASIONALLY = 4  # steps between those that recycle, and between those with an identity loss
_MOST_VALIDATED = 64


class Multi(Adversarial):
    def __init__(self, recipe: Recipe, team: Team, train: list[Pictures], val: list[Pictures], basis: Basis) -> None:
        super().__init__(recipe, team, basis)
        self.train, self.val = train, val
        self.discriminator = self.add_discriminator("discriminator", basis.init)
        self.judge = self.share(self.discriminator)
        self.teacher = Teacher(self, train) if recipe.method == "one-sided" else None

    def begin(self) -> None:
        if not self.teacher:
            return
        self.teacher.begin()
        if self.recipe.pose_weight:
            found = find_counterparts(self.train, self.recipe.subject, self.team.device, self.mixed_precision())
            for pictures, sketches in zip(self.train, found, strict=True):
                pictures.masks = sketches

    def _batch(self, at: Position) -> tuple[Tensor, Labels, Tensor | None]:
        """The domains take turns as the source, and the target is any other. Last come any sketches of the results."""
        rng, batch, count = at.data_rng(), self.recipe.batch, len(self.train)
        source = (at.step * batch + np.arange(batch) + at.rank) % count
        target = (source + rng.integers(1, count, batch)) % count
        crops = to_batch([self.sample(self.train[index], at, rng) for index in source], self.team.device)
        real, sketches = crops[:, :3], None
        if crops.shape[1] > 3:
            layer = crops[:, 3:].unflatten(1, (count, 4))[range(batch), target]
            sketches = real.lerp(layer[:, :3], layer[:, 3:])
        return real, self._labels(source, target), sketches

    def _labels(self, source: np.ndarray, target: np.ndarray) -> Labels:
        return Labels(*(torch.as_tensor(each, device=self.team.device) for each in (source, target)))

    def step(self, at: Position) -> dict[str, float]:
        recipe, encode = self.recipe, self.autoencoder.encode
        real, labels, sketches = self._batch(at)
        source, target = labels
        given, route, z = real, labels, self.encode(real, at)
        if at.progress >= recipe.recycle_from and at.step % _OCCASIONALLY == 1:
            with torch.no_grad():
                given = self.run(self.generator, z, at, labels)
            route, z = Labels(target, target), encode(given)
        fake = self.run(self.generator, z, at, route)

        # A backbone's gradients take very long to move a whole face, so the block first learns the sketches alone.
        losses: dict[str, float] = {}
        if sketches is not None and at.progress < recipe.sketch_share:
            loss = fake.new_zeros(())
        elif self.teacher:
            loss, losses = self._judge_by_teacher(self.teacher, real, fake, labels, at)
            loss = loss + self.shift_loss(given, fake, at, route)
        else:
            votes = self._by_branch(frozen(self.discriminator, fake))
            adversarial = F.softplus(-votes[:, :, 0]).mean()
            loss = adversarial + recipe.class_weight * _class_loss(votes, target)
            losses = {"adversarial": adversarial.item()}
        losses["change"] = F.l1_loss(fake, real).item() * 255
        if sketches is not None:
            pose = F.l1_loss(fake, sketches)
            loss, losses["pose"] = loss + recipe.pose_weight * pose, pose.item() * 255
        if recipe.cycle_weight:
            back = F.l1_loss(self.run(self.generator, encode(fake), at, Labels(target, source)), real)
            loss, losses["cycle"] = loss + recipe.cycle_weight * back, back.item()
        if recipe.identity_weight and at.step % _OCCASIONALLY == 3:
            same = self.run(self.generator, encode(real[:1]), at, Labels(source[:1], source[:1]))
            loss = loss + recipe.identity_weight * F.l1_loss(same, real[:1])
        self.descend(loss, recipe.learning_rate * at.rate(), "block")
        self.learner.update_average(at)
        return losses | self._teach_discriminator(real, fake.detach(), labels, at)

    def _judge_by_teacher(
        self, teacher: Teacher, real: Tensor, fake: Tensor, labels: Labels, at: Position
    ) -> tuple[Tensor, dict[str, float]]:
        """The block's loss. The critic takes its step first, because its weights must not change under that loss."""
        domains, everywhere = [each.cpu().numpy() for each in labels[::-1]], torch.ones_like(real[:, :1])
        features, learned = teacher.features(fake, at), {}
        if teacher.critic:
            learned = teacher.learn(features, teacher.features(real, at), domains, (everywhere, everywhere), at)
        loss, losses = teacher.judge(features, domains[0], everywhere)
        return loss + self.recipe.change_weight * F.l1_loss(fake, real) + range_loss(fake), losses | learned

    def _by_branch(self, logits: Tensor) -> Tensor:
        return logits.float().unflatten(1, (self.recipe.branches, -1))

    def _teach_discriminator(self, real: Tensor, fake: Tensor, labels: Labels, at: Position) -> dict[str, float]:
        with self.mixed_precision():
            on_real, on_fake = self._by_branch(self.judge(torch.cat([real, fake]))).chunk(2)
        loss = named = _class_loss(on_real, labels.source)
        if self.teacher:  # it is no adversary, and for auto-n a finished result must count as the target
            loss = loss + _class_loss(on_fake, labels.target) * at.progress / 2
        else:
            loss = loss + F.softplus(-on_real[:, :, 0]).mean() + F.softplus(on_fake[:, :, 0]).mean()
        self.descend(loss, self.recipe.critic_rate * at.rate(), "discriminator")
        return {"class": named.item()}

    @torch.no_grad()
    def validate(self) -> Validation:
        """Held-back pictures go to the other domains in turn."""
        block, names = self.learner.averaged, self.basis.domains
        results: list[list[Tensor]] = [[] for _ in names]
        named, rows = [], []
        for source, val in enumerate(self.val):
            others = [*range(source + 1, len(names)), *range(source)]
            for index in range(min(len(val), -(-_MOST_VALIDATED // len(names)))):
                pixels = self.middle(val, index)
                votes = self._by_branch(self.discriminator(pixels))
                named.append(int(votes[:, :, 1:].mean((0, 1, 3, 4)).argmax()) == source)
                row = [(names[source], to_picture(pixels[0]))]
                for target in others if index < 3 else [others[index % len(others)]]:
                    labels = self._labels(np.array([source]), np.array([target]))
                    z = block.enter(self.start(pixels), labels.source)
                    z = power(partial(block, target=labels.target), z, self.recipe.n_max)
                    results[target].append(self.autoencoder.decode(z).clamp(0, 1))
                    row.append((f"to {names[target]}", to_picture(results[target][-1][0])))
                rows += [row] * (index < 3)
        kid = float(np.mean([self.kid(*each) for each in zip(results, self.train, strict=True)]))
        return Validation({"kid": kid, "named": float(np.mean(named))}, rows, loss=kid)

    def products(self, name: str) -> dict[str, Task]:
        critic = self.teacher.weights() if self.teacher else {}
        return {"": self.task(name, self.learner, self.discriminator, critic_weights=critic)}


def _class_loss(votes: Tensor, domains: Tensor) -> Tensor:
    """Cross-entropy of each branch's class head, averaged over branches."""
    logits = votes[:, :, 1:].mean((3, 4)).transpose(1, 2)
    return F.cross_entropy(logits, domains[:, None].expand(-1, logits.shape[2]))
