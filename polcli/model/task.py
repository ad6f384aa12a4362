"""A task, and the file that holds it. docs/formats.md describes the format."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from polcli.errors import PolcliError
from polcli.model import catalogue
from polcli.model.architecture import BlockSpec, DiscriminatorSpec
from polcli.model.space import Space, shipped_space
from polcli.model.weights import Weights, digest, fits, save_weights, shapes

_PARTS = ("block", "discriminator", "critic")
_PLAIN_FIELDS = ("name", "n_min", "n_max", "size", "aliases", "description", "after", "recipe")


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
    space: Space = field(default_factory=shipped_space)

    @cached_property
    def digest(self) -> str:
        return digest(self.block_weights)

    def source_map(self, domain: str) -> np.ndarray:
        """What is added to the embedding's last channels before the first iteration."""
        return self.block_weights["source.weight"][:, self.block.domains.index(domain)]

    def towards(self, domain: str | None) -> "Task":
        """A plain block that turns pictures into `domain`: a label map is constant, so it is a change of biases."""
        if domain is None:
            return self
        label = self.block_weights["target.weight"][:, self.block.domains.index(domain)]
        weights = {name: self.block_weights[name] for name in shapes(self.block.residual)}
        weights |= {f"{name}.bias": weights[f"{name}.bias"] + label[part] for name, part in self.block.steered.items()}
        return replace(self, block=replace(self.block, domains=()), block_weights=weights)

    def save(self, path: Path) -> None:
        header = {
            "autoencoder": self.space.digest,
            "block": asdict(self.block),
            "discriminator": asdict(self.discriminator),
            "parameters": sum(weight.size for weight in self.block_weights.values()),
            **{key: getattr(self, key) for key in _PLAIN_FIELDS},
        }
        parts = {part: getattr(self, f"{part}_weights") for part in _PARTS}
        parts["autoencoder"] = self.space.weights if self.block.autoencoder else {}
        save_weights(path, {f"{part}.{key}": each[key] for part, each in parts.items() for key in each}, header)

    @staticmethod
    def load(name: str | Path) -> "Task":
        """Load a shipped task by name, or a task file."""
        path = catalogue.find_task(name)
        header = catalogue.read_header(path)
        try:
            parts: dict[str, Weights] = {part: {} for part in (*_PARTS, "autoencoder")}
            for key, weight in load_file(path).items():
                part, _, rest = key.partition(".")
                parts[part][rest] = weight.astype(np.float32)
            task = Task(
                block=BlockSpec(**_tuples(header["block"])),
                discriminator=DiscriminatorSpec(**_tuples(header["discriminator"])),
                space=Space(parts["autoencoder"]) if parts["autoencoder"] else shipped_space(),
                **_tuples({key: header[key] for key in _PLAIN_FIELDS} | {f"{p}_weights": parts[p] for p in _PARTS}),
            )
            if header["autoencoder"] != task.space.digest and not parts["autoencoder"]:
                raise PolcliError(
                    f"{path} was trained for another autoencoder than this polcli's; train it again here."
                )
            if task._is_sound():
                return task
        except (SafetensorError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise catalogue.not_a_task(path) from error
        raise catalogue.not_a_task(path)

    def _is_sound(self) -> bool:
        block = self.block
        labels = {f"{name}.weight": shape for name, shape in block.label_shapes.items()}
        return (
            self.space.spec == block.embedding
            and self.space.is_sound
            and self.discriminator.classes == len(block.domains)
            and fits(self.block_weights, shapes(block.residual) | labels)
            and fits(self.discriminator_weights, shapes(self.discriminator.votes))
        )


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
