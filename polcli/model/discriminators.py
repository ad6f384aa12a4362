"""The discriminators, which choose n. All have the branches of arXiv 1901.10895.

A layer of X channels is m independent branches of X/m, which is a convolution with m groups.
Each branch has its own loss in training; their outputs are averaged when a task is applied.
"""

from itertools import pairwise
from types import ModuleType
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from polcli.model.autoencoder import CHANNELS
from polcli.model.block import Count
from polcli.model.ops import Conv, Ops, Width, Widths

# Light and heavy damage differ a hundredfold, so the change is seen as asinh(change × _CHANGE_SCALE).
_CHANGE_SCALE = 50
# Gains are estimated as asinh(dB / GAIN_UNIT), which is fine near zero, where the decision falls.
GAIN_UNIT = 0.1
_GAIN_VOTES = 4  # of each branch: the weights of its two estimates, then their values
_LEAK = 0.2

Threshold = Annotated[float, Meta(ge=-1e6, le=1e6)]


class _Branched(Struct, frozen=True, tag_field="kind"):
    widths: Widths
    branches: Count = 4
    classes: Annotated[int, Meta(ge=0, le=1000)] = 0  # each branch has a logit for each


class Estimates(NamedTuple):
    gains: Any  # (B, branches, 2): left to gain before and after the iteration, as asinh(dB / GAIN_UNIT)
    classes: Any  # (B, branches, classes): logits for the task's own block, then for each of its specialists


class GainSpec(_Branched, frozen=True, tag="gain"):
    """Reads an embedding and its latest change, and estimates the dB that further iterations would still gain.

    `xp` is NumPy or torch, whichever the arrays belong to.
    """

    threshold: Threshold = 0.0  # the iterations stop when fewer dB are left
    channels: Width = CHANNELS

    def seen(self, before: Any, after: Any, xp: ModuleType) -> Any:
        return xp.concat([after, xp.asinh((after - before) * _CHANGE_SCALE)], axis=1)

    def votes(self, ops: Ops, x: Any) -> Any:
        x = ops.relu(ops.conv("layers.0", Conv(2 * self.channels, self.widths[0], 2, 2, 0), x))
        for index, (narrow, wide) in enumerate(pairwise(self.widths), 1):
            x = ops.relu(ops.conv(f"layers.{2 * index}", Conv(narrow, wide, 3, 2, groups=self.branches), x))
        outputs = _GAIN_VOTES + 1 + self.classes if self.classes else _GAIN_VOTES
        return ops.conv("head", Conv(self.widths[-1], self.branches * outputs, 1, 1, 0, self.branches), x)

    def pooled(self, votes: Any, xp: ModuleType) -> Estimates:
        """Each place votes with a weight, which lets one noisy corner speak for a picture that is otherwise clean."""

        def mean(logits: Any, values: Any) -> Any:
            weights = xp.exp(logits - xp.amax(logits, -1)[..., None])
            return (weights * values).sum(-1) / weights.sum(-1)

        votes = votes.reshape(len(votes), self.branches, votes.shape[1] // self.branches, -1)
        gains, classes = votes[:, :, :_GAIN_VOTES], votes[:, :, _GAIN_VOTES:]
        return Estimates(mean(gains[:, :, :2], gains[:, :, 2:]), mean(classes[:, :, :1], classes[:, :, 1:]))


class PatchSpec(_Branched, frozen=True, tag="patch"):
    """A PatchGAN on pixels. Each branch says how much each place looks like the target, and like each domain."""

    def seen(self, pixels: Any) -> Any:
        return pixels * 4 - 2

    def votes(self, ops: Ops, x: Any) -> Any:
        x = ops.relu(ops.conv("layers.0", Conv(3, self.widths[0], 4, 2), x), _LEAK)
        for index, (narrow, wide) in enumerate(pairwise(self.widths), 1):
            x = ops.relu(ops.conv(f"layers.{2 * index}", Conv(narrow, wide, 4, 2, groups=self.branches), x), _LEAK)
        return self._head(ops, 3, x)

    def _head(self, ops: Ops, kernel: int, x: Any) -> Any:
        head = Conv(self.widths[-1], self.branches * (1 + self.classes), kernel, groups=self.branches)
        return ops.conv(f"layers.{2 * len(self.widths)}", head, x)

    @property
    def least_side(self) -> int:
        """Smaller pictures must be padded."""
        return 2 ** len(self.widths)


class PaperSpec(PatchSpec, frozen=True, tag="paper"):
    """CycleGAN's 70 × 70 PatchGAN: instance norm, and no stride in the last two layers."""

    def votes(self, ops: Ops, x: Any) -> Any:
        x = ops.relu(ops.conv("layers.0", Conv(3, self.widths[0], 4, 2), x), _LEAK)
        for index, (narrow, wide) in enumerate(pairwise(self.widths), 1):
            stride = 1 if index == len(self.widths) - 1 else 2
            x = ops.conv(f"layers.{2 * index}", Conv(narrow, wide, 4, stride, groups=self.branches), x)
            x = ops.relu(ops.norm(x, wide), _LEAK)
        return self._head(ops, 4, x)

    @property
    def least_side(self) -> int:
        return 2 ** (len(self.widths) + 1)


DiscriminatorSpec = GainSpec | PatchSpec | PaperSpec
