"""Standard streams that are closed, full or slow. Results on stdout must arrive or fail; messages may get lost."""

import io
import os
import sys
from contextlib import suppress
from typing import Any, TextIO

from polcli.errors import PolcliError


class _Results(io.FileIO):
    failed = False

    def write(self, data: Any) -> int:
        if self.failed:  # Python tries again as it exits
            return len(data)
        try:
            while (written := super().write(data)) is None:  # a pipe that another program made non-blocking
                os.set_blocking(self.fileno(), True)
        except OSError as error:
            self.failed = True
            raise PolcliError(f"stdout cannot be written ({error.strerror}); check where it leads.") from error
        return written


class _Messages:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def guard_streams() -> None:
    # A closed stream's number would go to the next file that is opened, and with it whatever a library prints.
    for name, mode in {"stdin": "r", "stdout": "w", "stderr": "w"}.items():
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDONLY), mode))
    if not sys.stdout.isatty():
        # Buffered even under PYTHONUNBUFFERED, because only a buffered writer goes on after a short write.
        results = io.BufferedWriter(_Results(os.dup(sys.stdout.fileno()), "w"))
        sys.stdout = io.TextIOWrapper(results, sys.stdout.encoding, "backslashreplace")
    sys.stderr = _Messages(sys.stderr)
