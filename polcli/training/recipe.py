"""A run's settings, and the TOML files that hold them. docs/training.md describes each key."""

import dataclasses
import difflib
import math
import tomllib
import types
import typing
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from polcli.errors import PolcliError

FORMAT = 1
DEFAULT_MINUTES = 30
_RECIPES = Path(str(files("polcli.training") / "recipes"))


@dataclass(frozen=True)
class Recipe:
    objective: Literal["paired", "unpaired", "multi", "autoencoder", "refiner"] = "paired"
    preset: Literal["compact", "paper"] = "compact"
    description: str = ""
    aliases: tuple[str, ...] = ()
    seed: int = 0
    steps: int | None = None
    minutes: float | None = None
    validations: int = 5

    widths: tuple[int, ...] = (48, 64)
    units_down: tuple[int, ...] = (0,)
    units_up: tuple[int, ...] = (2,)
    units_top: int = 0
    gated: bool = False
    step_size: float = 1.0
    blocks: int = 1
    grain: bool = False
    branches: int = 4

    n_min: int = 3
    n_max: int = 4
    progressive: float = 0.1
    growth_steps: int = 0
    coarse: tuple[tuple[float, float], ...] = ()

    size: int = 0
    crop: int = 48
    batch: int = 8
    learning_rate: float = 3e-3
    momentum: float = 0.95
    plateau: float = 0.0
    average: float = 0.995
    bfloat16: bool = False

    degrade: tuple[str, ...] = ()
    early_weight: float = 0.1
    overshoot: float = 0.1
    discriminator_share: float = 0.08
    threshold: float = 0.1

    method: Literal["cycle", "one-sided"] = "one-sided"
    backbone: str = "resnet18.a1_in1k"
    stages: tuple[int, ...] = (1, 2, 3)
    subject: str = ""
    critic_rate: float = 1e-3
    change_weight: float = 1.5
    background_weight: float = 20.0
    transplant_weight: float = 0.0
    critic_weight: float = 1.0
    frechet_weight: float = 0.0
    shift_weight: float = 0.0
    jitter: float = 0.0
    shifted: bool = False
    identity_weight: float = 5.0
    cycle_weight: float = 10.0
    class_weight: float = 1.0
    pose_weight: float = 0.0
    sketch_share: float = 0.0
    recycle_from: float = 0.5

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if not all(least <= each <= most for each in (value if isinstance(value, tuple) else [value])):
                raise PolcliError(f"The setting {name} is {value}; give a value from {least:g} to {most:g}.")
        if any(budget is not None and not 0 < budget < math.inf for budget in (self.steps, self.minutes)):
            raise PolcliError("The budget is not positive; give steps or minutes above 0.")
        if self.n_min > self.n_max:
            raise PolcliError(f"n_min ({self.n_min}) is above n_max ({self.n_max}); lower it.")
        if self.objective != "autoencoder" and not len(self.widths) - 1 == len(self.units_down) == len(self.units_up):
            raise PolcliError("units_down and units_up do not fit widths; give one for each width but the first.")
        if not (self.critic_weight or self.frechet_weight):
            raise PolcliError("critic_weight and frechet_weight are both 0, so nothing would be learned; raise one.")
        if self.pose_weight and not self.subject:
            raise PolcliError("pose_weight needs a subject to find the poses; name one, or set pose_weight to 0.")
        if not (self.widths and self.stages):
            raise PolcliError("widths or stages is empty; give at least one number in each.")
        if (narrowest := self.discriminator_widths[0]) % self.branches:
            raise PolcliError(
                f"{self.branches} branches do not divide the discriminator's {narrowest} channels; "
                f"use a power of two up to {narrowest}."
            )

    @property
    def is_paper(self) -> bool:
        return self.preset == "paper"

    @property
    def discriminator_widths(self) -> tuple[int, ...]:
        return (64, 128, 256, 512) if self.is_paper and self.objective in ("unpaired", "multi") else (32, 64, 128)

    def progress(self, step: int, seconds: float) -> float:
        """The share of the budget spent. With both steps and minutes, the first to run out counts."""
        minutes = self.minutes or (math.inf if self.steps else DEFAULT_MINUTES)
        return max(step / (self.steps or math.inf), seconds / 60 / minutes)

    def updated(self, settings: dict[str, Any]) -> "Recipe":
        """A copy with `settings`, checked. A budget among them replaces the whole budget."""
        budget: dict[str, Any] = dict.fromkeys(BUDGET) if settings.keys() & BUDGET else {}
        return dataclasses.replace(self, **(budget | _checked(settings, "The recipe")))


BUDGET = {"steps", "minutes"}
_RANGES = {
    **dict.fromkeys(["n_min", "n_max", "validations", "blocks", "branches"], (1, 1000)),
    **dict.fromkeys(
        ["progressive", "overshoot", "discriminator_share", "recycle_from", "sketch_share", "jitter"], (0, 1)
    ),
    **dict.fromkeys(["momentum", "plateau", "average"], (0, 0.99999)),
    **dict.fromkeys(["units_down", "units_up"], (0, 16)),
    **dict.fromkeys(["widths", "batch"], (1, 4096)),
    **dict.fromkeys(["learning_rate", "critic_rate", "step_size", "growth_steps"], (0, math.inf)),
    "stages": (0, 4),
    "seed": (0, 2**32 - 1),
    "size": (0, 8192),
    "crop": (16, 8192),
}


def _checked(settings: dict[str, Any], origin: str) -> dict[str, Any]:
    """Names and types only. Whether values agree shows once they lie on the defaults of their run."""
    hints, typed = typing.get_type_hints(Recipe), {}
    for key, value in settings.items():
        if key not in hints:
            nearest = difflib.get_close_matches(key, hints, 1, 0)[0]
            raise PolcliError(f"{origin} has an unknown setting '{key}'; the nearest is '{nearest}'.")
        try:
            typed[key] = _typed(value, hints[key])
        except (TypeError, ValueError) as error:
            raise PolcliError(
                f"{origin} sets {key} to {value!r}, the wrong kind of value; see docs/training.md."
            ) from error
    return typed


def _typed(value: Any, hint: Any) -> Any:
    """`value` from TOML or JSON as the type `hint`."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is types.UnionType:
        return None if value is None else _typed(value, arguments[0])
    if origin is tuple:
        values = value if isinstance(value, list | tuple) else [value]
        hints = arguments[:1] * len(values) if arguments[-1] is ... else arguments
        return tuple(_typed(*pair) for pair in zip(values, hints, strict=True))
    if value in arguments or type(value) is hint:
        return value
    if hint is float and type(value) is int:
        return float(value)
    raise TypeError(value)


def read_settings(name: str | Path) -> dict[str, Any]:
    """The settings in a TOML file, or in the shipped recipe of that name."""
    path = Path(name) if Path(name).suffix else _RECIPES / f"{name}.toml"
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        shipped = ", ".join(sorted(each.stem for each in _RECIPES.glob("*.toml")))
        raise PolcliError(
            f"The recipe {name} cannot be read ({error.strerror}); give a .toml file or one of {shipped}."
        ) from error
    except UnicodeDecodeError as error:
        raise PolcliError(f"The recipe {name} is not UTF-8 text; save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise PolcliError(f"The recipe {name} is not valid TOML: {error}; correct that line.") from error
    if settings.pop("format", FORMAT) != FORMAT:
        raise PolcliError(f"The recipe {name} is not of format {FORMAT}, which this polcli reads; upgrade polcli.")
    return _checked(settings, f"The recipe {name}")
