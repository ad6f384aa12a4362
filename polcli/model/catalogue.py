"""Finding a task's file from what the user typed."""

import difflib
from functools import cache
from itertools import permutations
from pathlib import Path

from polcli.errors import PolcliError
from polcli.model.header import Header, read_header
from polcli.model.weights import AUTOENCODER, SHIPPED, SUFFIX

# Words that people try, and the task that does what they mean.
_MEANINGS = {
    "restore": "auto clean enhance fix improve repair",
    "denoise": "grain iso noise noisy",
    "deblock": "artefacts artifacts compression dejpeg jpeg jpg",
    "deblur": "blur blurry focus shake sharp sharpen unblur",
}


def shipped_tasks() -> list[Path]:
    return sorted(set(SHIPPED.glob(f"*{SUFFIX}")) - {AUTOENCODER})


@cache
def _shipped_headers() -> dict[Path, Header]:
    return {path: read_header(path) for path in shipped_tasks()}


def find_task(name: str | Path) -> Path:
    """The file of a shipped task, given its name or alias, or else the path itself."""
    known = {each: path for path, header in _shipped_headers().items() for each in (path.stem, *header.aliases)}
    if isinstance(name, str) and name in known:
        return known[name]
    if Path(name).is_file():
        return Path(name)
    if Path(name).suffix or Path(name).parent != Path() or str(name) in known:
        raise PolcliError(f"The task file {name} does not exist; check the path.")
    raise PolcliError(
        f"There is no task '{name}' (the nearest is '{_nearest(str(name))}'); "
        "'polcli tasks' lists them all, or give the path of a task file."
    )


def _nearest(typed: str) -> str:
    """By meaning first: what a task makes stands for the task."""
    meant = {word: task for task, words in _MEANINGS.items() for word in words.split()}
    for path, header in _shipped_headers().items():
        source, to, target = path.stem.partition("2")
        meant |= dict.fromkeys([path.stem, *header.aliases], path.stem)
        if to and target != "photo":
            meant[target] = path.stem
        elif to:
            meant[f"un{source}"] = path.stem
        for source, target in permutations(header.block.domains, 2):
            meant[f"{source}2{target}"] = f"{path.stem} --from {source} --to {target}"
            meant[target] = f"{path.stem} --to {target}"
    word = "".join(filter(str.isalnum, typed.lower()))
    return meant[difflib.get_close_matches(word, meant, 1, 0)[0]]
