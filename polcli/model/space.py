"""An embedding space: the frozen autoencoder that tasks share, and the file that holds it."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count, takewhile
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from polcli.errors import PolcliError
from polcli.model import catalogue
from polcli.model.architecture import AutoencoderSpec
from polcli.model.weights import Weights, digest, fits, save_weights, shapes


@dataclass(frozen=True, eq=False)
class Space:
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

    def save(self, path: Path) -> None:
        save_weights(path, self.weights, {"kind": "autoencoder"})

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
    return Space(load_file(catalogue.AUTOENCODER))
