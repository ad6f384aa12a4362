"""Finding task files and reading what they say of themselves. Needs no torch, so it is quick."""

import difflib
import json
from importlib.resources import files
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from polcli.errors import PolcliError

FORMAT = 2
METADATA_KEY = "polcli"
SUFFIX = ".safetensors"
WEIGHTS = Path(str(files("polcli.weights")))
AUTOENCODER = WEIGHTS / f"autoencoder{SUFFIX}"


def not_a_task(path: Path) -> PolcliError:
    return PolcliError(f"{path} is not a polcli task file, or is damaged; use a file made by 'polcli train'.")


def read_header(path: Path) -> dict[str, Any]:
    """The JSON description inside a task file."""
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[METADATA_KEY])
        if header["format"] > FORMAT:
            raise PolcliError(
                f"{path} has task format {header['format']}, and this polcli reads up to {FORMAT}; upgrade polcli."
            )
        if header.get("kind") == "autoencoder":
            raise PolcliError(f"{path} is an autoencoder, not a task; train a task on it with --autoencoder.")
        if not {"name", "aliases", "n_min", "n_max", "parameters", "size", "description"} <= header.keys():
            raise not_a_task(path)
        if not isinstance(header["block"], dict):
            raise not_a_task(path)
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise not_a_task(path) from error
    return header


def shipped_tasks() -> list[Path]:
    return sorted(set(WEIGHTS.glob(f"*{SUFFIX}")) - {AUTOENCODER})


def find_task(name: str | Path) -> Path:
    """The file of a shipped task, given its name or alias, or else the path itself."""
    known: dict[str, Path] = {}
    for path in shipped_tasks():
        known |= dict.fromkeys([path.stem, *read_header(path)["aliases"]], path)
    if isinstance(name, str) and name in known:
        return known[name]
    if Path(name).is_file():
        return Path(name)
    if Path(name).suffix or Path(name).parent != Path():
        raise PolcliError(f"The task file {name} does not exist; check the path.")
    nearest = difflib.get_close_matches(str(name), known, 1, 0)
    hint = f" (the nearest is '{nearest[0]}')" if nearest else ""
    raise PolcliError(f"There is no task '{name}'{hint}; use {', '.join(known)} or the path of a task file.")
