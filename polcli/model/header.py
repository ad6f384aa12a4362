"""What a task file says of itself. docs/formats.md describes each field."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from safetensors import SafetensorError, safe_open

from polcli.errors import PolcliError
from polcli.model.block import BlockSpec, Count
from polcli.model.discriminators import DiscriminatorSpec, GainSpec
from polcli.model.weights import METADATA_KEY

FORMAT = 4

Purpose = Literal["restoration", "translation"]
Scale = Literal[1, 2, 3, 4]
LargeResult = Literal["add", "merge", "replace"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Declaration:
    """All of a task but its weights."""

    name: str
    purpose: Purpose
    block: BlockSpec
    discriminator: DiscriminatorSpec | None  # without one, n is `n_max` unless the user sets it
    n_min: Count
    n_max: Count
    size: Annotated[int, Meta(ge=0, le=16384)] = 0  # the shorter side at which the block works; 0 is the picture's own
    scale: Scale = 1  # the output's size over the input's, unless the user sets another
    # Of a result that was made at another size: `add` its change to the picture, or `replace` the picture with it.
    # `merge` does the first where the result kept the picture's detail, and the second where it did not.
    large_result: LargeResult = "add"
    crisp: bool = False  # its edges are made steep again after enlarging, as those of stripes and strokes should be
    specialists: tuple[str, ...] = ()  # shipped tasks, to which the discriminator may hand a picture
    aliases: tuple[str, ...] = ()
    description: str = ""
    after: str | None = None  # the digest of the block whose embeddings this one was trained on
    recipe: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class Header(Declaration):
    autoencoder: str  # its digest
    parameters: int

    def __post_init__(self) -> None:
        if isinstance(self.discriminator, GainSpec):
            classes = 1 + len(self.specialists) if self.specialists else 0
            agrees = not self.block.domains and self.discriminator.channels == self.block.embedding.channels
        else:
            classes, agrees = len(self.block.domains), not self.specialists
        if not agrees or (self.discriminator.classes if self.discriminator else 0) != classes:
            raise ValueError("the discriminator does not fit the block")
        if self.block.grain and self.block.autoencoder:
            raise ValueError("a learned embedding has no room for grain")


def not_a_task(path: Path, cause: object = None) -> PolcliError:
    detail = f" ({cause})" if cause else ""
    return PolcliError(f"{path} is not a polcli task file, or is damaged{detail}; use a file made by 'polcli train'.")


def read_header(path: Path) -> Header:
    try:
        with safe_open(path, "numpy") as file:
            fields = json.loads((file.metadata() or {})[METADATA_KEY])
        if fields["format"] > FORMAT:
            raise PolcliError(
                f"{path} has task format {fields['format']}, and this polcli reads up to {FORMAT}; upgrade polcli."
            )
        if fields.get("kind") == "autoencoder":
            raise PolcliError(f"{path} is an autoencoder, not a task; train a task on it with --autoencoder.")
        return msgspec.convert(_from_format_2(fields) if fields["format"] < 3 else fields, Header)
    except msgspec.ValidationError as error:
        raise not_a_task(path, error) from error
    except (SafetensorError, OSError, AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise not_a_task(path) from error


def _from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 declare no purpose, and mark the paper's discriminator with a flag."""
    discriminator = fields["discriminator"]
    purpose = "restoration" if discriminator["kind"] == "gain" else "translation"
    if discriminator.get("normalised"):
        discriminator = discriminator | {"kind": "paper"}
    return fields | {"purpose": purpose, "discriminator": discriminator}
