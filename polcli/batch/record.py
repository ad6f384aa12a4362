"""The hidden file beside outputs that says what each was made from.

A line holds one hash of the input, the settings and the output, and then the steps that were taken. It has no names,
so it tells nothing of the pictures, and it stays true when the folder is moved.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from polcli.atomic import lock
from polcli.inference.chain import Step
from polcli.inference.options import Options
from polcli.model.weights import digest

Steps = list[dict[str, Any]]


def settings_key(steps: Sequence[Step], options: Options, *more: object) -> str:
    """All that decides a result. The device and the tiles do not."""
    described: list[object] = [options.strength, options.grain, options.crop, options.size, options.range, *more]
    for step in steps:
        described += [step.n, step.strength, step.to, step.source]
        described += [step.scale] if step.scale > 1 else []
        for task in step.candidates:
            described += [task.digest, digest(task.discriminator_weights), task.discriminator, asdict(task.block)]
            described += [task.n_max, task.size, task.purpose, task.large_result, task.crisp, task.after]
    return repr(described)


def file_hash(path: Path) -> str:
    """Empty for what cannot be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


class Record:
    def __init__(self, folder: Path) -> None:
        self.path = folder / ".polcli-record"
        self._known: dict[bytes, bytes] = {}
        self._read = 0

    def locked(self) -> AbstractContextManager[object]:
        """Held while an output is written, so that batches which share the folder keep out of each other's way."""
        return lock(self.path.parent)

    def find(self, *parts: str) -> Steps | None:
        with suppress(OSError), self.path.open("rb") as file:  # another run may have added to it
            start = file.seek(self._read)
            whole_lines = file.read().rpartition(b"\n")[0]
            self._known |= dict(line.partition(b" ")[::2] for line in whole_lines.splitlines())
            self._read = start + len(whole_lines)
        with suppress(KeyError, ValueError):
            return json.loads(self._known[_key(parts)])
        return None

    def add(self, steps: Steps, *parts: str) -> None:
        # In a folder that several users share, the record may be another's. The output is then only not skipped later.
        with suppress(PermissionError), self.path.open("ab") as file:
            file.write(b"\n" + _key(parts) + b" " + json.dumps(steps).encode() + b"\n")


def _key(parts: Sequence[str]) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32].encode()
