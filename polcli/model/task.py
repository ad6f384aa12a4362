"""A task, and the file that holds it."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from polcli.errors import PolcliError
from polcli.model.autoencoder import Space, shipped_space
from polcli.model.catalogue import find_task
from polcli.model.header import FORMAT, Declaration, Header, not_a_task, read_header
from polcli.model.weights import Weights, digest, fits, serialised, shapes


def _declared(declaration: Declaration) -> dict[str, Any]:
    return {each.name: getattr(declaration, each.name) for each in fields(Declaration)}


@dataclass(frozen=True, eq=False, kw_only=True)
class Task(Declaration):
    """All that applying or fine-tuning a task needs."""

    block_weights: Weights
    discriminator_weights: Weights = field(default_factory=dict)
    critic_weights: Weights = field(default_factory=dict)
    space: Space = field(default_factory=shipped_space)

    @cached_property
    def digest(self) -> str:
        return digest(self.block_weights)

    def source_map(self, source: str) -> np.ndarray:
        """(C, 1, 1), to be added to the embedding's last channels before the first iteration."""
        return self.block_weights["source.weight"][:, self.block.domains.index(source), None, None]

    def towards(self, domain: str | None) -> "Task":
        """A plain block that turns pictures into `domain`: a label map is constant, so it is a change of biases."""
        if domain is None:
            return self
        label = self.block_weights["target.weight"][:, self.block.domains.index(domain)]
        weights = {name: self.block_weights[name] for name in shapes(self.block.residual)}
        weights |= {f"{name}.bias": weights[f"{name}.bias"] + label[part] for name, part in self.block.steered.items()}
        return replace(self, block=replace(self.block, domains=()), block_weights=weights)

    def serialised(self) -> bytes:
        parameters = sum(weight.size for weight in self.block_weights.values())
        header = Header(autoencoder=self.space.digest, parameters=parameters, **_declared(self))
        parts = {
            "block": self.block_weights,
            "discriminator": self.discriminator_weights,
            "critic": self.critic_weights,
            "autoencoder": self.space.weights if self.block.autoencoder else {},
        }
        weights = {f"{part}.{key}": weight for part, each in parts.items() for key, weight in each.items()}
        return serialised(weights, {"format": FORMAT, **msgspec.to_builtins(header)})

    @staticmethod
    def load(name: str | Path) -> "Task":
        """Load a shipped task by name, or a task file."""
        path = find_task(name)
        header = read_header(path)
        try:
            stored = {key: weight.astype(np.float32) for key, weight in load_file(path).items()}
        except (SafetensorError, TypeError) as error:
            raise not_a_task(path) from error

        def part(prefix: str) -> Weights:
            return {key.removeprefix(prefix): weight for key, weight in stored.items() if key.startswith(prefix)}

        learned = part("autoencoder.")
        if not learned and header.autoencoder != shipped_space().digest:
            raise PolcliError(f"{path} was trained for another autoencoder than this polcli's; train it again here.")
        task = Task(
            block_weights=part("block."),
            discriminator_weights=part("discriminator."),
            critic_weights=part("critic."),
            space=Space(learned) if learned else shipped_space(),
            **_declared(header),
        )
        if not task._weights_fit():
            raise not_a_task(path, "its weights do not fit its description")
        return task

    def _weights_fit(self) -> bool:
        block = self.block
        labels = {f"{name}.weight": shape for name, shape in block.label_shapes.items()}
        return (
            self.space.spec == block.embedding
            and self.space.is_sound
            and fits(self.block_weights, shapes(block.residual) | labels)
            and fits(self.discriminator_weights, shapes(self.discriminator.votes) if self.discriminator else {})
        )
