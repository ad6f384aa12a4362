"""Recipes as TOML files, and as they stand in task files and resume state."""

import difflib
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from importlib.resources import files
from pathlib import Path
from typing import Any, get_origin, get_type_hints

import msgspec
import tomli_w

from polcli.errors import PolcliError
from polcli.model.weights import SHIPPED
from polcli.training.recipe import KINDS, Recipe

FORMAT = 2
SHIPPED_RECIPES = SHIPPED / "recipes"
_PRESETS = Path(str(files("polcli.training") / "presets"))
_TYPES = {key: hint for kind in KINDS.values() for key, hint in get_type_hints(kind, include_extras=True).items()}
_LISTS = {key for kind in KINDS.values() for key, hint in get_type_hints(kind).items() if get_origin(hint) is tuple}

Settings = dict[str, Any]


@dataclass(frozen=True)
class RecipeFile:
    """Settings of the right names and types. Whether they agree shows once they lie on the defaults of their run."""

    name: str = ""
    format: int = FORMAT
    init: str | None = None
    common: Settings = field(default_factory=dict)
    stages: Sequence[Settings] = ({},)


def checked(settings: Settings, origin: str) -> Settings:
    typed = {}
    for key, value in settings.items():
        if key not in _TYPES:
            nearest = difflib.get_close_matches(key, _TYPES, 1, 0)[0]
            raise PolcliError(f"{origin} has an unknown setting '{key}'; the nearest is '{nearest}'.")
        is_lone = key in _LISTS and not isinstance(value, list | tuple)
        try:
            typed[key] = msgspec.convert([value] if is_lone else value, _TYPES[key])
        except msgspec.ValidationError as error:
            raise PolcliError(
                f"{origin} sets {key} to {value!r}, the wrong kind of value ({error}); see docs/recipes.md."
            ) from error
    return typed


def renamed(settings: Settings) -> Settings:
    """Format 1 calls the backbone's levels `stages`."""
    return {"backbone_levels" if key == "stages" else key: value for key, value in settings.items()}


def preset(name: str) -> Settings:
    return checked(tomllib.loads((_PRESETS / f"{name}.toml").read_text("utf-8")), name)


def read_recipe(name: str) -> RecipeFile:
    """A TOML file, or the shipped recipe or preset of that name."""
    known = {path.stem: path for folder in (_PRESETS, SHIPPED_RECIPES) for path in folder.glob("*.toml")}
    path, origin = known.get(name, Path(name)), f"The recipe {name}"
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise PolcliError(
            f"{origin} cannot be read ({error.strerror}); give a .toml file, or the name of a shipped task."
        ) from error
    except UnicodeDecodeError as error:
        raise PolcliError(f"{origin} is not UTF-8 text; save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise PolcliError(f"{origin} is not valid TOML: {error}; correct that line.") from error

    version, init, stages = settings.pop("format", 1), settings.pop("init", None), settings.pop("stage", [{}])
    if not isinstance(version, int):
        raise PolcliError(f"{origin} sets format to {version!r}; write a plain number, such as {FORMAT}.")
    if version not in (1, FORMAT):
        raise PolcliError(f"{origin} has format {version!r}, and this polcli reads up to {FORMAT}; upgrade polcli.")
    if not (isinstance(stages, list) and stages and all(isinstance(each, dict) for each in stages)):
        raise PolcliError(f"{origin} sets stage to a value; begin each stage with a line [[stage]].")
    if not isinstance(init, str | None):
        raise PolcliError(f"{origin} sets init to {init!r}; give a task's name or file in quotes.")
    if init and Path(init).suffix:
        init = str(path.parent / init)
    common, *stages = (checked(renamed(each) if version == 1 else each, origin) for each in (settings, *stages))
    return RecipeFile(name, version, init, common, stages)


def keys_of(kind: type[Recipe]) -> set[str]:
    return {each.name for each in fields(kind)}


def kind_for(objective: str, method: str | None) -> type[Recipe]:
    kind = KINDS.get((objective, None)) or KINDS.get((objective, method or "one-sided"))
    if not kind:
        raise PolcliError(f"'train {objective}' has no method {method}; use one-sided or cycle.")
    return kind


def made(settings: Settings) -> Recipe:
    """From checked settings. Those that its objective has no use for are left out."""
    kind = kind_for(settings["objective"], settings.get("method"))
    return kind(**{key: value for key, value in settings.items() if key in keys_of(kind)})


def stored(recipe: Recipe) -> Settings:
    return msgspec.to_builtins(recipe)


def restored(settings: Settings) -> Recipe:
    """The inverse of `stored`, for every format. Format 1 has the keys of all objectives, and no purpose."""
    purpose = "translation" if settings["objective"] in ("unpaired", "multi") else "restoration"
    kind = kind_for(settings["objective"], settings.get("method"))
    own = {key: value for key, value in renamed({"purpose": purpose} | settings).items() if key in keys_of(kind)}
    return kind(**checked(own, "The stored recipe"))


def as_toml(stages: Sequence[Recipe], init: str | None) -> str:
    """A recipe that leaves nothing to defaults. What all stages share stands once, at the top."""
    each = [{key: value for key, value in stored(stage).items() if value is not None} for stage in stages]
    common = {key: value for key, value in each[0].items() if all(other.get(key) == value for other in each)}
    text = tomli_w.dumps({"format": FORMAT} | ({"init": init} if init else {}) | common)
    for stage in each if len(each) > 1 else ():
        own = tomli_w.dumps({key: value for key, value in stage.items() if key not in common})
        text += "\n[[stage]]\n" + own.replace("[specialists]", "[stage.specialists]")
    return text
