"""A task, and the file that holds it. docs/formats.md describes the format."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from polcli.atomic import writing
from polcli.errors import PolcliError
from polcli.model import catalogue
from polcli.model.architecture import BlockSpec, DiscriminatorSpec, Network, convolutions

Weights = dict[str, np.ndarray]

_PARTS = ("block", "discriminator", "critic")
_PLAIN_FIELDS = ("name", "n_min", "n_max", "size", "aliases", "description", "after", "recipe")


def digest(weights: Weights) -> str:
    """A hash of weights as a file stores them. The file's own bytes vary with the order of its keys."""
    sha = hashlib.sha256()
    for name in sorted(weights):
        sha.update(name.encode() + weights[name].astype("<f2").tobytes())
    return sha.hexdigest()


@cache
def autoencoder_weights() -> Weights:
    return load_file(catalogue.AUTOENCODER)


@dataclass(frozen=True, eq=False)
class Task:
    """All that applying or fine-tuning a task needs."""

    name: str
    block: BlockSpec
    block_weights: Weights
    discriminator: DiscriminatorSpec
    discriminator_weights: Weights
    n_min: int
    n_max: int
    size: int = 0  # the shorter side at which the block works; 0 is the picture's own
    aliases: tuple[str, ...] = ()
    description: str = ""
    after: str | None = None  # the digest of the block whose embeddings this one was trained on
    recipe: dict[str, Any] = field(default_factory=dict)
    critic_weights: Weights = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        return digest(self.block_weights)

    def save(self, path: Path) -> None:
        """Raises FloatingPointError, and writes nothing, if a weight is not finite in half precision."""
        header = {
            "format": catalogue.FORMAT,
            "autoencoder": digest(autoencoder_weights()),
            "block": asdict(self.block),
            "discriminator": asdict(self.discriminator),
            "parameters": sum(weight.size for weight in self.block_weights.values()),
            **{key: getattr(self, key) for key in _PLAIN_FIELDS},
        }
        named = {f"{part}.{key}": value for part in _PARTS for key, value in getattr(self, f"{part}_weights").items()}
        if not all(np.abs(weight).max() <= np.finfo(np.float16).max for weight in named.values()):
            raise FloatingPointError
        halved = {key: weight.astype(np.float16, order="C") for key, weight in named.items()}
        with writing(path) as file:
            file.write(save(halved, {catalogue.METADATA_KEY: json.dumps(header, sort_keys=True)}))

    @staticmethod
    def load(name: str | Path) -> "Task":
        """Load a shipped task by name, or a task file."""
        path = catalogue.find_task(name)
        header = catalogue.read_header(path)
        if header.get("autoencoder") != digest(autoencoder_weights()):
            raise PolcliError(f"{path} was trained for another autoencoder than this polcli's; train it again here.")
        try:
            parts: dict[str, Weights] = {f"{part}_weights": {} for part in _PARTS}
            for key, weight in load_file(path).items():
                part, _, rest = key.partition(".")
                parts[f"{part}_weights"][rest] = weight.astype(np.float32)
            task = Task(
                block=BlockSpec(**_tuples(header["block"])),
                discriminator=DiscriminatorSpec(**_tuples(header["discriminator"])),
                **_tuples({key: header[key] for key in _PLAIN_FIELDS} | parts),
            )
            if _fits(task.block_weights, task.block.residual) and _fits(
                task.discriminator_weights, task.discriminator.votes
            ):
                return task
        except (
            SafetensorError,
            ArithmeticError,
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:
            raise catalogue.not_a_task(path) from error
        raise catalogue.not_a_task(path)


def _fits(weights: Weights, network: Network) -> bool:
    wanted: dict[str, tuple[int, ...]] = {}
    for name, conv in convolutions(network).items():
        wanted |= {f"{name}.weight": conv.weight_shape, f"{name}.bias": (conv.outputs,)}
    return wanted == {name: weight.shape for name, weight in weights.items() if np.isfinite(weight).all()}


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
