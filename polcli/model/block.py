"""The residual block that is a task."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from msgspec import Meta

from polcli.model.autoencoder import STRIDE, AutoencoderSpec
from polcli.model.ops import Conv, Ops, Width, Widths, convolutions, residual_unit

Units = Annotated[int, Meta(ge=0, le=16)]
Count = Annotated[int, Meta(ge=1, le=1000)]
Amount = Annotated[float, Meta(ge=0, le=1e6)]


@dataclass(frozen=True)
class BlockSpec:
    """f(z) = z + step_size × res(z), where res is a small U-Net. Level 0 is the embedding's size.

    The paper's block is the case of one level, `normalised`.
    """

    widths: Widths  # channels at each level
    units_down: tuple[Units, ...]  # residual units at each level from 1, before the deeper levels
    units_up: tuple[Units, ...]  # and after them
    gated: bool = False  # a learned mask says where res(z) acts
    step_size: Amount = 1.0
    normalised: bool = False
    blocks: Count = 1  # more are independent blocks in a row, the paper's baseline
    autoencoder: tuple[Width, ...] = ()  # the widths of a learned one
    domains: tuple[str, ...] = ()
    grain: bool = False  # the working memory starts with noise in it
    units_top: Units = 0  # residual units at level 0, after the deeper levels
    smooth: bool = False  # its layers have no grid to stamp a motif on, and no zero padding to tell their place by

    def __post_init__(self) -> None:
        if not len(self.widths) - 1 == len(self.units_down) == len(self.units_up):
            raise ValueError("units_down and units_up do not fit widths")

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
        hidden = ops.conv(f"{prefix}first", Conv(channels, width, repeats=self.smooth), z)
        if self.normalised:
            hidden = ops.norm(hidden, width)
        if len(self.widths) > 1:
            hidden = hidden + self._context(ops, f"{prefix}context", 1, ops.relu(hidden))
        hidden = self._units(ops, f"{prefix}top", self.units_top, width, hidden)
        # A unit has a ReLU of its own, and without another the pixels have a linear path to the change.
        last = Conv(width, channels, repeats=self.smooth)
        change = ops.conv(f"{prefix}last", last, hidden if self.units_top else ops.relu(hidden))
        if self.gated:
            return change * ops.sigmoid(ops.conv(f"{prefix}gate", Conv(width, 1, 1, 1, 0), hidden))
        return change

    def _context(self, ops: Ops, name: str, level: int, x: Any) -> Any:
        """For the level above, worked out at half its size."""
        above, width = self.widths[level - 1 : level + 1]
        if self.smooth:
            x = ops.conv(f"{name}.shrink", Conv(above, width, repeats=True), ops.halved(x))
        else:
            x = ops.conv(f"{name}.shrink", Conv(above, width, 2, 2, 0), x)
        x = self._units(ops, f"{name}.down", self.units_down[level - 1], width, x)
        if level + 1 < len(self.widths):
            x = x + self._context(ops, f"{name}.deeper", level + 1, x)
        x = self._units(ops, f"{name}.up", self.units_up[level - 1], width, x)
        if self.smooth:
            return ops.doubled(ops.conv(f"{name}.enlarge", Conv(width, above, 1, 1, 0), x))
        return ops.conv(f"{name}.enlarge", Conv(width, above, 2, 2, 0, transposed=True), x)

    def _units(self, ops: Ops, name: str, count: int, width: int, x: Any) -> Any:
        for index in range(count):
            x = residual_unit(ops, f"{name}.{index}", width, x, self.smooth)
        return x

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
            reach = rounded_up(reach, cell) + 2 * cell * (down + up)
            if self.smooth:  # a cell each for enlarging and for `shrink`, and half of one for the means
                reach += 5 * cell // 2
        return rounded_up(reach + STRIDE, self.multiple) * self.blocks

    @cached_property
    def steered(self) -> dict[str, slice]:
        """The layers to whose output the target's label map is added, and each one's part of that map."""
        ending = "last" if self.normalised else "first"  # instance norm would cancel what is added before it
        parts, start = {}, 0
        for name, conv in convolutions(self.residual).items():
            if name.endswith(ending):
                parts[name] = slice(start, start + conv.outputs)
                start += conv.outputs
        return parts

    @property
    def label_shapes(self) -> dict[str, tuple[int, int]]:
        """The linear layers from one-hot labels to maps. The source's fills the working memory, if there is any."""
        if not self.domains:
            return {}
        memory = self.embedding.channels - self.embedding.pixel_channels
        return {
            "source": (memory or self.embedding.channels, len(self.domains)),
            "target": (max(part.stop for part in self.steered.values()), len(self.domains)),
        }


def rounded_up(length: int, multiple: int) -> int:
    return length + -length % multiple
