"""The networks, each written once against a few operations, so that torch and ncnn both run this very code."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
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


class Ops(Protocol):
    """Values are whatever the implementation computes with. They support + and *."""

    def conv(self, name: str, conv: Conv, x: Any) -> Any: ...
    def relu(self, x: Any, slope: float = 0) -> Any: ...
    def sigmoid(self, x: Any) -> Any: ...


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

    network(Survey(), 0)
    return found


# The embedding is at half size and exactly invertible. Twelve channels hold each 2×2 patch of pixels as
# (x − 0.5) × 4. The others start at zero and are the block's working memory.
CHANNELS, PIXEL_CHANNELS, STRIDE = 32, 12, 2


def encode(ops: Ops, pixels: Any) -> Any:
    return ops.conv("encoder", Conv(3, CHANNELS, STRIDE, STRIDE, 0), pixels)


def decode(ops: Ops, z: Any) -> Any:
    return ops.conv("decoder", Conv(CHANNELS, 3, STRIDE, STRIDE, 0, transposed=True), z)


@dataclass(frozen=True)
class BlockSpec:
    """f(z) = z + step_size × res(z), where res is a small U-Net. Level 0 is the embedding's size.

    It takes no statistics over the picture, so tiles with a margin of `reach` equal the whole.
    """

    widths: tuple[int, ...]  # channels at each level
    units_down: tuple[int, ...]  # residual units at each level from 1, before the deeper levels
    units_up: tuple[int, ...]  # and after them
    gated: bool = False  # a learned mask says where res(z) acts
    step_size: float = 1.0

    def residual(self, ops: Ops, z: Any) -> Any:
        hidden = ops.conv("first", Conv(CHANNELS, self.widths[0]), z)
        if len(self.widths) > 1:
            hidden = hidden + self._context(ops, "context", 1, ops.relu(hidden))
        change = ops.conv("last", Conv(self.widths[0], CHANNELS), ops.relu(hidden))
        if self.gated:
            return change * ops.sigmoid(ops.conv("gate", Conv(self.widths[0], 1, 1, 1, 0), hidden))
        return change

    def _context(self, ops: Ops, name: str, level: int, x: Any) -> Any:
        """For the level above, worked out at half its size."""
        above, width = self.widths[level - 1 : level + 1]

        def units(x: Any, side: str, count: int) -> Any:
            for index in range(count):
                hidden = ops.relu(ops.conv(f"{name}.{side}.{index}.first", Conv(width, width), x))
                x = x + ops.conv(f"{name}.{side}.{index}.second", Conv(width, width), hidden)
            return x

        x = units(ops.conv(f"{name}.shrink", Conv(above, width, 2, 2, 0), x), "down", self.units_down[level - 1])
        if level + 1 < len(self.widths):
            x = x + self._context(ops, f"{name}.deeper", level + 1, x)
        x = units(x, "up", self.units_up[level - 1])
        return ops.conv(f"{name}.enlarge", Conv(width, above, 2, 2, 0, transposed=True), x)

    @property
    def multiple(self) -> int:
        """What the picture's sides must divide by."""
        return STRIDE << (len(self.widths) - 1)

    @property
    def reach(self) -> int:
        """How many pixels one iteration sees beyond a region that is aligned to `multiple`."""
        reach = STRIDE  # the last convolution
        for level, (down, up) in enumerate(zip(self.units_down, self.units_up, strict=True), 1):
            cell = STRIDE << level
            reach = -(-reach // cell) * cell + 2 * cell * (down + up)
        return -(-(reach + STRIDE) // self.multiple) * self.multiple


@dataclass(frozen=True)
class DiscriminatorSpec:
    """A multi-branch discriminator (arXiv 1901.10895).

    A layer of X channels is m independent branches of X/m, which is a convolution with m groups.
    Each branch has its own loss in training; their outputs are averaged at run time.

    `gain` reads an embedding and its latest change, and votes on the dB still to gain; the loop stops below
    `threshold`. `patch` is a PatchGAN on pixels, whose logits say how much each place looks like the target.
    """

    kind: Literal["gain", "patch"]
    widths: tuple[int, ...]
    branches: int = 4
    threshold: float = 0.0

    def votes(self, ops: Ops, x: Any) -> Any:
        first, last, m = self.widths[0], self.widths[-1], self.branches
        if self.kind == "gain":
            stem, kernel, slope = Conv(2 * CHANNELS, first, 2, 2, 0), 3, 0.0
            head = "head", Conv(last, 4 * m, 1, 1, 0, m)
        else:
            stem, kernel, slope = Conv(3, first, 4, 2), 4, 0.2
            head = f"layers.{2 * len(self.widths)}", Conv(last, m, groups=m)
        body = [Conv(narrow, wide, kernel, 2, groups=m) for narrow, wide in pairwise(self.widths)]
        for index, conv in enumerate([stem, *body]):
            x = ops.relu(ops.conv(f"layers.{2 * index}", conv, x), slope)
        return ops.conv(*head, x)

    @property
    def least_side(self) -> int:
        """Smaller pictures are padded for a `patch` discriminator."""
        return 2 ** len(self.widths)


# Light and heavy damage differ a hundredfold, so a `gain` discriminator sees asinh(change × CHANGE_SCALE).
CHANGE_SCALE = 50
# It regresses asinh(dB / GAIN_UNIT), which is fine near zero, where the decision falls.
GAIN_UNIT = 0.1
