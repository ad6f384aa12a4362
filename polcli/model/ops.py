"""The few operations that every network is written against, so that torch and OpenVINO run the very same code."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Protocol, cast

from msgspec import Meta

NORM_EPSILON = 1e-5

Width = Annotated[int, Meta(ge=1, le=4096)]
Widths = Annotated[tuple[Width, ...], Meta(min_length=1, max_length=10)]


class Conv(NamedTuple):
    inputs: int
    outputs: int
    kernel: int = 3
    stride: int = 1
    padding: int = 1
    groups: int = 1
    transposed: bool = False
    repeats: bool = False  # it pads by repeating the border, and not with zeros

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

    def halved(self, x: Any) -> Any:
        """Means of 4 × 4 cells, which overlap. At the border, only of those cells that exist."""

    def doubled(self, x: Any) -> Any:
        """Bilinear enlarging."""


Network = Callable[[Ops, Any], Any]


def residual_unit(ops: Ops, name: str, width: int, x: Any, repeats: bool = False) -> Any:
    conv = Conv(width, width, repeats=repeats)
    return x + ops.conv(f"{name}.second", conv, ops.relu(ops.conv(f"{name}.first", conv, x)))


def convolutions(network: Network) -> dict[str, Conv]:
    """The layers that have weights, by name, found by a dry run."""
    found = {}

    class Survey:
        def conv(self, name: str, conv: Conv, x: Any) -> Any:
            found[name] = conv
            return x

        def _unchanged(self, x: Any, *settings: Any) -> Any:
            return x

        relu = sigmoid = norm = halved = doubled = _unchanged

    network(cast(Ops, Survey()), 0)
    return found
