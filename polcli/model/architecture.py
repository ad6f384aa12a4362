"""The networks, each written once against a few operations, so that torch and ncnn both run this very code."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple, Protocol


class Conv(NamedTuple):
    inputs: int
    outputs: int
    kernel: int = 3
    stride: int = 1
    padding: int = 1
    groups: int = 1
    transposed: bool = False

    @property
    def weight_shape(self) -> tuple[int, ...]:
        sides = (self.inputs, self.outputs) if self.transposed else (self.outputs, self.inputs // self.groups)
        return *sides, self.kernel, self.kernel

    @property
    def output_padding(self) -> int:
        """What a transposed convolution needs to enlarge by exactly its stride."""
        return self.stride + 2 * self.padding - self.kernel


class Ops(Protocol):
    """Values are whatever the implementation computes with. They support + and *."""

    def conv(self, name: str, conv: Conv, x: Any) -> Any: ...
    def relu(self, x: Any, slope: float = 0) -> Any: ...
    def sigmoid(self, x: Any) -> Any: ...

    def norm(self, x: Any, channels: int) -> Any:
        """Instance norm, without weights."""


NORM_EPSILON = 1e-5

Network = Callable[[Ops, Any], Any]


def convolutions(network: Network) -> dict[str, Conv]:
    """The layers that have weights, by name, found by a dry run."""
    found = {}

    class Survey:
        def conv(self, name: str, conv: Conv, x: Any) -> Any:
            found[name] = conv
            return x

        def relu(self, x: Any, slope: float = 0) -> Any:
            return x

        def sigmoid(self, x: Any) -> Any:
            return x

        def norm(self, x: Any, channels: int) -> Any:
            return x

    network(Survey(), 0)
    return found


# The shipped embedding is at half size and exactly invertible. Twelve channels hold each 2×2 patch of pixels as
# (x − 0.5) × 4. The others start at zero and are the block's working memory.
CHANNELS, PIXEL_CHANNELS, STRIDE = 32, 12, 2


def _unit(ops: Ops, name: str, width: int, x: Any) -> Any:
    hidden = ops.relu(ops.conv(f"{name}.first", Conv(width, width), x))
    return x + ops.conv(f"{name}.second", Conv(width, width), hidden)


@dataclass(frozen=True)
class AutoencoderSpec:
    """With no widths, the shipped one. Else the paper's: each width halves the size, then one residual unit."""

    widths: tuple[int, ...] = ()

    @property
    def channels(self) -> int:
        return self.widths[-1] if self.widths else CHANNELS

    @property
    def stride(self) -> int:
        return 2 ** len(self.widths) if self.widths else STRIDE

    @property
    def pixel_channels(self) -> int:
        """How many the decoder reads. A learned embedding has no working memory."""
        return self.channels if self.widths else PIXEL_CHANNELS

    def encode(self, ops: Ops, x: Any) -> Any:
        if not self.widths:
            return ops.conv("encoder", Conv(3, CHANNELS, STRIDE, STRIDE, 0), x)
        for level, (narrow, wide) in enumerate(pairwise((3, *self.widths))):
            x = ops.conv(f"encoder.{level}", Conv(narrow, wide, stride=2), ops.relu(x) if level else x)
        return _unit(ops, "encoder.unit", self.channels, x)

    def decode(self, ops: Ops, z: Any) -> Any:
        if not self.widths:
            return ops.conv("decoder", Conv(CHANNELS, 3, STRIDE, STRIDE, 0, transposed=True), z)
        for level, (wide, narrow) in enumerate(pairwise((*self.widths[::-1], 3))):
            z = ops.conv(f"decoder.{level}", Conv(wide, narrow, stride=2, transposed=True), ops.relu(z) if level else z)
        return z


@dataclass(frozen=True)
class BlockSpec:
    """f(z) = z + step_size × res(z), where res is a small U-Net. Level 0 is the embedding's size.

    The paper's block is the case of one level, `normalised`.
    """

    widths: tuple[int, ...]  # channels at each level
    units_down: tuple[int, ...]  # residual units at each level from 1, before the deeper levels
    units_up: tuple[int, ...]  # and after them
    gated: bool = False  # a learned mask says where res(z) acts
    step_size: float = 1.0
    normalised: bool = False
    blocks: int = 1  # more are independent blocks in a row, the paper's baseline
    autoencoder: tuple[int, ...] = ()  # the widths of a learned one
    domains: tuple[str, ...] = ()
    grain: bool = False  # the working memory starts with noise in it
    units_top: int = 0  # residual units at level 0, after the deeper levels

    @property
    def embedding(self) -> AutoencoderSpec:
        return AutoencoderSpec(self.autoencoder)

    def residual(self, ops: Ops, z: Any) -> Any:
        change = self._one(ops, "", z)
        for index in range(1, self.blocks):
            change = change + self._one(ops, f"next{index}.", z + change)
        return change

    def _one(self, ops: Ops, prefix: str, z: Any) -> Any:
        channels, width = self.embedding.channels, self.widths[0]
        hidden = ops.conv(f"{prefix}first", Conv(channels, width), z)
        if self.normalised:
            hidden = ops.norm(hidden, width)
        if len(self.widths) > 1:
            hidden = hidden + self._context(ops, f"{prefix}context", 1, ops.relu(hidden))
        for index in range(self.units_top):
            hidden = _unit(ops, f"{prefix}top.{index}", width, hidden)
        change = ops.conv(f"{prefix}last", Conv(width, channels), hidden if self.units_top else ops.relu(hidden))
        if self.gated:
            return change * ops.sigmoid(ops.conv(f"{prefix}gate", Conv(width, 1, 1, 1, 0), hidden))
        return change

    def _context(self, ops: Ops, name: str, level: int, x: Any) -> Any:
        """For the level above, worked out at half its size."""
        above, width = self.widths[level - 1 : level + 1]

        def units(x: Any, side: str, count: int) -> Any:
            for index in range(count):
                x = _unit(ops, f"{name}.{side}.{index}", width, x)
            return x

        x = units(ops.conv(f"{name}.shrink", Conv(above, width, 2, 2, 0), x), "down", self.units_down[level - 1])
        if level + 1 < len(self.widths):
            x = x + self._context(ops, f"{name}.deeper", level + 1, x)
        x = units(x, "up", self.units_up[level - 1])
        return ops.conv(f"{name}.enlarge", Conv(width, above, 2, 2, 0, transposed=True), x)

    @property
    def multiple(self) -> int:
        """What the picture's sides must divide by."""
        return self.embedding.stride << (len(self.widths) - 1)

    @property
    def local(self) -> bool:
        """Whether tiles with a margin of `reach` equal the whole picture."""
        return not (self.normalised or self.autoencoder)

    @property
    def reach(self) -> int:
        """How many pixels one iteration of a `local` block sees beyond a region that is aligned to `multiple`."""
        reach = STRIDE * (1 + 2 * self.units_top)  # the last convolution, and the units before it
        for level, (down, up) in enumerate(zip(self.units_down, self.units_up, strict=True), 1):
            cell = STRIDE << level
            reach = -(-reach // cell) * cell + 2 * cell * (down + up)
        return -(-(reach + STRIDE) // self.multiple) * self.multiple * self.blocks

    @cached_property
    def steered(self) -> dict[str, slice]:
        """The layers to whose output the target's label map is added, and each one's part of that map."""
        ending = "last" if self.normalised else "first"  # instance norm would cancel what is added before it
        widths = {name: conv.outputs for name, conv in convolutions(self.residual).items() if name.endswith(ending)}
        return {
            name: slice(*ends) for name, ends in zip(widths, pairwise([0, *accumulate(widths.values())]), strict=True)
        }

    @property
    def label_shapes(self) -> dict[str, tuple[int, int]]:
        """The linear layers from one-hot labels to maps. The source's fills the working memory, if there is any."""
        if not self.domains:
            return {}
        channels = self.embedding.channels
        return {
            "source": (channels - self.embedding.pixel_channels or channels, len(self.domains)),
            "target": (max(part.stop for part in self.steered.values()), len(self.domains)),
        }


@dataclass(frozen=True)
class DiscriminatorSpec:
    """A multi-branch discriminator (arXiv 1901.10895).

    A layer of X channels is m independent branches of X/m, which is a convolution with m groups.
    Each branch has its own loss in training; their outputs are averaged at run time.

    `gain` reads an embedding and its latest change, and votes on the dB still to gain; the loop stops below
    `threshold`. `patch` is a PatchGAN on pixels, whose logits say how much each place looks like the target;
    with `classes`, each branch also has a logit for each domain.
    """

    kind: Literal["gain", "patch"]
    widths: tuple[int, ...]
    branches: int = 4
    threshold: float = 0.0
    channels: int = CHANNELS  # of the embedding that `gain` reads
    classes: int = 0
    normalised: bool = False  # CycleGAN's 70 × 70 PatchGAN: instance norm, and no stride in the last two layers

    def votes(self, ops: Ops, x: Any) -> Any:
        first, last, m = self.widths[0], self.widths[-1], self.branches
        if self.kind == "gain":
            stem, kernel, slope = Conv(2 * self.channels, first, 2, 2, 0), 3, 0.0
            head = "head", Conv(last, 4 * m, 1, 1, 0, m)
        else:
            stem, kernel, slope = Conv(3, first, 4, 2), 4, 0.2
            head = f"layers.{2 * len(self.widths)}", Conv(last, m * (1 + self.classes), 3 + self.normalised, groups=m)
        body = [Conv(narrow, wide, kernel, 2, groups=m) for narrow, wide in pairwise(self.widths)]
        if self.normalised:
            body[-1] = body[-1]._replace(stride=1)
        for index, conv in enumerate([stem, *body]):
            x = ops.conv(f"layers.{2 * index}", conv, x)
            x = ops.relu(ops.norm(x, conv.outputs) if self.normalised and index else x, slope)
        return ops.conv(*head, x)

    @property
    def least_side(self) -> int:
        """Smaller pictures are padded for a `patch` discriminator."""
        return 2 ** (len(self.widths) + self.normalised)


# Light and heavy damage differ a hundredfold, so a `gain` discriminator sees asinh(change × CHANGE_SCALE).
CHANGE_SCALE = 50
# It regresses asinh(dB / GAIN_UNIT), which is fine near zero, where the decision falls.
GAIN_UNIT = 0.1
