"""A drawer learns its domain's pictures from their codes. Given a cat's code, the dogs' drawer draws a dog.

It cannot ignore the pose, because it sees nothing else. It needs the vision transformer, so the block has to copy it.
"""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polcli.images.samples import to_bytes
from polcli.metrics.backbones import Backbone
from polcli.training.data.datasets import Pictures, sent, to_batch
from polcli.training.data.subject import describe_patches, square
from polcli.training.losses.style import Vgg, detail_loss
from polcli.training.networks import mixed_precision, placed
from polcli.training.recipe import MultiOneSidedRecipe
from polcli.training.schedule import Position
from polcli.training.teacher.drawer import ENLARGEMENT, Drawer
from polcli.training.teacher.parts import Parts
from polcli.training.teacher.strangers import in_place_of, lightness, typical_subjects

_SEEN_SIDE, _PLACES = 224, 16
_SIDE = _PLACES * ENLARGEMENT
_JUDGED_SIDE = 64  # VGG costs ten times what a drawer does, so it sees only a part
_MOST_FITTED, _MOST_KEPT = 400, 4096
_BATCH = 3
_CLEAR_DIFFERENCE = 0.2
_NOISE = 0.15  # on the codes, so that a drawer copes with those of other domains


class Teacher(nn.Module):
    began: Tensor  # the share of a stage's budget at which it began to learn, or −1
    finished: Tensor
    typical: Tensor
    usual_lightness: Tensor

    def __init__(self, recipe: MultiOneSidedRecipe, domains: Sequence[Pictures], device: str) -> None:
        super().__init__()
        self.recipe, self.domains, self.device = recipe, domains, device
        backbone = Backbone(recipe.subject, img_size=_SEEN_SIDE, dynamic_img_pad=True).to(device)
        self._describe = lambda pixels: describe_patches(backbone, pixels)  # not a submodule, so it is never saved
        self.parts = Parts(len(domains), backbone.network.num_features)
        self.drawers = placed(nn.ModuleList(Drawer(len(domains)) for _ in domains), device)
        self.register_buffer("began", torch.tensor(-1.0))
        self.register_buffer("finished", torch.tensor(False))
        self.register_buffer("typical", torch.zeros(len(domains), 2, 4, _SIDE, _SIDE))
        self.register_buffer("usual_lightness", torch.zeros(len(domains)))
        self._described: dict[tuple[int, int], tuple[Tensor, Tensor]] = {}
        self.codes, self.sketches = cache(self._codes), lru_cache(_MOST_KEPT)(self._sketches)

    @cached_property
    def vgg(self) -> Vgg:
        return Vgg(self.recipe, self.device, levels=3)

    @torch.no_grad()
    def _seen(self, own: int, index: int) -> tuple[Tensor, Tensor]:
        """A picture's patches and their colours."""
        with mixed_precision(self.recipe, self.device):
            patches = self._describe(to_batch([square(self.domains[own], index, _SEEN_SIDE)], self.device))
        patches = F.interpolate(patches.permute(0, 3, 1, 2), _PLACES, mode="bilinear")[0].permute(1, 2, 0)
        return patches, torch.from_numpy(square(self.domains[own], index, _PLACES))

    def study(self) -> None:
        """Find what the domains share, and what is typical of each."""
        chosen = [range(0, len(each), -(-len(each) // _MOST_FITTED)) for each in self.domains]
        self._described = {(own, i): self._seen(own, i) for own, indices in enumerate(chosen) for i in indices}
        patches, colours = (
            [torch.stack([self._described[own, i][part] for i in indices]) for own, indices in enumerate(chosen)]
            for part in (0, 1)
        )
        self.parts.fit(patches, colours)
        for own, indices in enumerate(chosen):
            cut_outs = torch.cat([self._cut_out(own, index) for index in indices])
            self.typical[own] = typical_subjects(patches[own].flatten(1, 2) - self.parts.centres[own], cut_outs)
            self.usual_lightness[own] = lightness(cut_outs).median()

    def _cut_out(self, own: int, index: int) -> Tensor:
        """A picture (1, 4, side, side), with its subject as the last channel."""
        subject = F.interpolate(self.codes(own, index)[:1, -1:].float(), _SIDE, mode="bilinear")
        return torch.cat([to_batch([square(self.domains[own], index, _SIDE)], "cpu"), subject], 1)

    def kin(self, own: int) -> list[int]:
        return self.parts.related[own].nonzero()[:, 0].tolist()

    def _codes(self, own: int, index: int) -> Tensor:
        return self.parts(*(self._described.pop((own, index), None) or self._seen(own, index)), own).half()

    def progress(self, at: Position) -> float:
        """Of its own learning, which takes `teacher_share` of what is left of the stage when this is first asked."""
        if self.began < 0:
            self.began.fill_(at.progress)
            self.study()
        if self.finished or not self.parts.related.any():
            return 1
        began = float(self.began)
        progress = max(0, at.progress - began) / (self.recipe.teacher_share * (1 - began))
        self.finished.fill_(progress >= 1)
        return progress

    def loss(self, rng: np.random.Generator) -> Tensor:
        """Of every drawer that is needed, on a few pictures of its domain."""
        drawn, real = [], []
        for own, (drawer, pictures) in enumerate(zip(self.drawers, self.domains, strict=True)):
            if not self.kin(own):
                continue
            chosen = rng.integers(len(pictures), size=_BATCH).tolist()
            partners = torch.tensor(rng.choice(self.kin(own), _BATCH))
            codes = torch.stack([self.codes(own, i)[other] for i, other in zip(chosen, partners, strict=True)])
            moves = sent(_moves(rng), self.device)
            real.append(_moved(to_batch([square(pictures, i, _SIDE) for i in chosen], self.device), moves))
            codes = _moved(sent(codes, self.device), moves)
            with mixed_precision(self.recipe, self.device):
                drawn.append(
                    drawer(codes + sent(rng.normal(0, _NOISE, codes.shape), self.device), sent(partners, self.device))
                )
        result, wanted = torch.cat(drawn), torch.cat(real)
        return 2 * F.l1_loss(result, wanted) + self.detail_distance(result, wanted, rng)

    def detail_distance(self, result: Tensor, wanted: Tensor, rng: np.random.Generator) -> Tensor:
        """On a random part of two batches, which is mostly near the middle."""
        top, left = (max(0, result.shape[-1] - _JUDGED_SIDE) * rng.beta(1.5, 1.5, 2)).astype(int)
        part = np.s_[..., top : top + _JUDGED_SIDE, left : left + _JUDGED_SIDE]
        return detail_loss(self.vgg(result[part]), self.vgg(wanted[part]))

    @torch.no_grad()
    def _sketches(self, own: int, index: int) -> np.ndarray:
        """uint8 (side, side, 4 × domains): for its own domain a picture's cut-out, and for related ones RGBA."""
        codes, layers = self.codes(own, index).float().to(self.device), torch.zeros(len(self.domains), 4, _SIDE, _SIDE)
        layers[own] = self._cut_out(own, index)
        for other in self.kin(own):
            new, old = (
                self.drawers[by](codes[other, None], torch.tensor([partner], device=self.device)).cpu()
                for by, partner in [(other, own), (own, other)]
            )
            # Where both drawers draw the same, the picture itself is sharper.
            differs = F.avg_pool2d((new - old).abs().mean(1, keepdim=True), ENLARGEMENT) / _CLEAR_DIFFERENCE
            alpha = F.avg_pool2d(
                (differs**2).clamp(max=1).maximum(codes[:1, -1:].cpu()), 3, 1, 1, count_include_pad=False
            )
            layers[other] = torch.cat([new, F.interpolate(2 * alpha, _SIDE, mode="bilinear")], 1)
        return to_bytes(layers.flatten(0, 1).permute(1, 2, 0).contiguous().numpy())

    def wanted(self, crop: Tensor, own: int, other: int) -> Tensor:
        """What should become of a crop (3 + 4 × domains, H, W), whose further channels are from `sketches`."""
        pixels, layers = crop[:3], crop[3:].unflatten(0, (-1, 4))
        if self.parts.related[own, other]:
            return pixels.lerp(layers[other, :3], layers[other, 3:])
        return in_place_of(layers[own, None], self.usual_lightness[own], sent(self.typical[other], self.device))[0]


def _moves(rng: np.random.Generator) -> Tensor:
    """Affine maps (batch, 2, 3) that mirror, turn, scale and shift a little."""
    turn, scale = rng.normal(0, 0.15, _BATCH), rng.normal(1, 0.08, _BATCH)
    cos, sin, mirror = np.cos(turn) * scale, np.sin(turn) * scale, rng.choice([-1, 1], _BATCH)
    across, down = rng.normal(0, 0.08, (2, _BATCH))
    return torch.tensor(np.array([[mirror * cos, -sin, across], [mirror * sin, cos, down]])).permute(2, 0, 1).float()


def _moved(maps: Tensor, moves: Tensor) -> Tensor:
    return F.grid_sample(maps, F.affine_grid(moves, list(maps.shape), False), "bicubic", "reflection", False)
