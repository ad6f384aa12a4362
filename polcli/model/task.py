"""A task, and the file that holds it. docs/formats.md describes the format."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from polcli.atomic import writing
from polcli.errors import PolcliError
from polcli.model import catalogue
from polcli.model.autoencoder import Autoencoder
from polcli.model.block import Block, BlockSpec
from polcli.model.discriminator import Discriminator, DiscriminatorSpec


def digest(tensors: Mapping[str, Tensor]) -> str:
    """A hash of weights as a file stores them. The file's own bytes vary with the order of its keys."""
    sha = hashlib.sha256()
    for name in sorted(tensors):
        sha.update(name.encode() + _stored(tensors[name]).numpy().tobytes())
    return sha.hexdigest()


def _stored(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", torch.float16).contiguous()


@cache
def shared_autoencoder(device: torch.device | None = None) -> Autoencoder:
    autoencoder = Autoencoder()
    autoencoder.load_state_dict(load_file(catalogue.AUTOENCODER))
    return autoencoder.to(device)


@dataclass(frozen=True, eq=False)
class Task:
    """All that applying or fine-tuning a task needs."""

    name: str
    block: Block
    discriminator: Discriminator
    n_min: int
    n_max: int
    size: int = 0  # the shorter side at which the block works; 0 is the picture's own
    aliases: tuple[str, ...] = ()
    description: str = ""
    after: str | None = None  # the digest of the block whose embeddings this one was trained on
    recipe: dict[str, Any] = field(default_factory=dict)
    critic: dict[str, Tensor] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return digest(self.block.state_dict())

    def save(self, path: Path) -> None:
        header = {
            "format": catalogue.FORMAT,
            "autoencoder": digest(shared_autoencoder().state_dict()),
            "block": asdict(self.block.spec),
            "discriminator": asdict(self.discriminator.spec),
            "parameters": sum(weight.numel() for weight in self.block.parameters()),
            **{key: getattr(self, key) for key in _PLAIN_FIELDS},
        }
        parts = {
            "block": self.block.state_dict(),
            "discriminator": self.discriminator.state_dict(),
            "critic": self.critic,
        }
        tensors = {f"{part}.{key}": _stored(value) for part in parts for key, value in parts[part].items()}
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise FloatingPointError
        with writing(path) as file:
            file.write(save(tensors, {catalogue.METADATA_KEY: json.dumps(header, sort_keys=True)}))

    @staticmethod
    def load(name: str | Path, device: torch.device | None = None) -> "Task":
        """Load a shipped task by name, or a task file."""
        path = catalogue.find_task(name)
        header = catalogue.read_header(path)
        if header.get("autoencoder") != digest(shared_autoencoder().state_dict()):
            raise PolcliError(
                f"{path} was trained for another autoencoder than this polcli's; train it again here."
            )
        try:
            parts: dict[str, dict[str, Tensor]] = {"block": {}, "discriminator": {}, "critic": {}}
            for key, tensor in load_file(path).items():
                part, _, rest = key.partition(".")
                parts[part][rest] = tensor.float()
                if not tensor.isfinite().all():
                    raise catalogue.not_a_task(path)
            # On the meta device, a header that claims a huge block allocates nothing and draws no random numbers.
            with torch.device("meta"):
                block = Block(BlockSpec(**_tuples(header["block"])))
                discriminator = DiscriminatorSpec(**_tuples(header["discriminator"])).build()
            for part, module in (("block", block), ("discriminator", discriminator)):
                module.load_state_dict(parts[part], assign=True)
                module.to(device, memory_format=torch.channels_last).requires_grad_(False)  # type: ignore[call-overload]
            plain = _tuples({key: header[key] for key in _PLAIN_FIELDS})
        except (SafetensorError, AttributeError, LookupError, TypeError, ValueError, RuntimeError) as error:
            raise catalogue.not_a_task(path) from error
        return Task(block=block, discriminator=discriminator, critic=parts["critic"], **plain)


_PLAIN_FIELDS = ("name", "n_min", "n_max", "size", "aliases", "description", "after", "recipe")


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
