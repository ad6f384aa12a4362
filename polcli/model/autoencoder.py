"""The frozen encoder and decoder that tasks share, and the file that holds them."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count, pairwise, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from polcli.errors import PolcliError
from polcli.model.ops import Conv, Ops, residual_unit
from polcli.model.weights import AUTOENCODER, Weights, digest, fits, serialised, shapes

# The shipped embedding is at half size and exactly invertible. Twelve channels hold each 2×2 patch of pixels as
# (x − 0.5) × 4. The others start at zero and are the block's working memory.
CHANNELS, PIXEL_CHANNELS, STRIDE = 32, 12, 2
_FORMAT = 2


def folded(pixels: np.ndarray) -> np.ndarray:
    """The shipped encoder on (B, 3, H, W), without its multiplications by zero."""
    count, _, height, width = pixels.shape
    z = np.zeros((count, CHANNELS, height // STRIDE, width // STRIDE), np.float32)
    for place, (row, column) in enumerate(np.ndindex(STRIDE, STRIDE)):
        part = np.multiply(pixels[..., row::STRIDE, column::STRIDE], 4, out=z[:, place : PIXEL_CHANNELS : STRIDE**2])
        part -= 2
    return z


def unfolded(z: np.ndarray) -> np.ndarray:
    """The shipped decoder, likewise."""
    pixels = np.empty((len(z), 3, z.shape[2] * STRIDE, z.shape[3] * STRIDE), np.float32)
    for place, (row, column) in enumerate(np.ndindex(STRIDE, STRIDE)):
        np.multiply(z[:, place : PIXEL_CHANNELS : STRIDE**2], 0.25, out=pixels[..., row::STRIDE, column::STRIDE])
    pixels += 0.5
    return pixels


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
        return residual_unit(ops, "encoder.unit", self.channels, x)

    def decode(self, ops: Ops, z: Any) -> Any:
        if not self.widths:
            return ops.conv("decoder", Conv(CHANNELS, 3, STRIDE, STRIDE, 0, transposed=True), z)
        for level, (wide, narrow) in enumerate(pairwise((*self.widths[::-1], 3))):
            z = ops.conv(f"decoder.{level}", Conv(wide, narrow, stride=2, transposed=True), ops.relu(z) if level else z)
        return z


@dataclass(frozen=True, eq=False)
class Space:
    """An autoencoder with its weights. Tasks can be chained only within one embedding space."""

    weights: Weights

    @cached_property
    def spec(self) -> AutoencoderSpec:
        biases = takewhile(self.weights.__contains__, (f"encoder.{level}.bias" for level in count()))
        return AutoencoderSpec(tuple(len(self.weights[name]) for name in biases))

    @cached_property
    def digest(self) -> str:
        return digest(self.weights)

    @property
    def is_sound(self) -> bool:
        if not self.spec.widths:
            return self.digest == shipped_space().digest
        return fits(self.weights, shapes(self.spec.encode, self.spec.decode))

    def serialised(self) -> bytes:
        return serialised(self.weights, {"format": _FORMAT, "kind": "autoencoder"})

    @staticmethod
    def load(path: Path) -> "Space":
        advice = "use a file made by 'polcli train autoencoder'."
        if not path.is_file():
            raise PolcliError(f"The autoencoder {path} does not exist; {advice}")
        try:
            space = Space({name: weight.astype(np.float32) for name, weight in load_file(path).items()})
            if space.is_sound:
                return space
        except (SafetensorError, TypeError):
            pass
        raise PolcliError(f"{path} is not a polcli autoencoder, or is damaged; {advice}")


@cache
def shipped_space() -> Space:
    return Space(load_file(AUTOENCODER))
