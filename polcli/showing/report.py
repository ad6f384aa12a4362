"""The file that --compare writes: a sheet for one picture, or a page for any number."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from polcli.atomic import check_writable, real_place, writing
from polcli.errors import PolcliError, UsageError
from polcli.images.folders import has_picture_extension, identity
from polcli.images.formats import format_named
from polcli.images.samples import to_float
from polcli.showing import sheets
from polcli.showing.comparison import Comparison
from polcli.showing.page import page

_PAGE_EXTENSIONS = (".html", ".htm")


@dataclass(frozen=True)
class Report:
    path: Path
    overwrite: bool

    @staticmethod
    def checked(path: Path, inputs: Sequence[Path], outputs: Sequence[Path], overwrite: bool) -> "Report":
        """Refuses a path before any work is spent."""
        if path.suffix.lower() not in _PAGE_EXTENSIONS:
            if not has_picture_extension(path):
                raise UsageError(f"--compare {path} is neither a page nor a picture; end it with .html or .png.")
            if len(inputs) > 1:
                raise UsageError(f"--compare {path} can show only one picture; end it with .html for a batch.")
        is_input = identity(path) is not None and identity(path) in map(identity, inputs)
        if is_input or os.path.normcase(real_place(path)) in (os.path.normcase(real_place(each)) for each in outputs):
            raise PolcliError(f"--compare {path} names an {'input' if is_input else 'output'}; choose another path.")
        check_writable(path, overwrite, "--compare")
        return Report(path, overwrite)

    def write(self, comparisons: Sequence[Comparison], sources: Sequence[Path]) -> None:
        """It is no more readable than the `sources` that it shows."""
        if self.path.suffix.lower() in _PAGE_EXTENSIONS:
            data = page(comparisons)
        else:
            data = sheets.encoded(str(self.path), [_sheet(*comparisons)], format_named(self.path.suffix))
        with writing(real_place(self.path), self.overwrite, sources) as file:
            file.write(data)


def _sheet(comparison: Comparison) -> Image.Image:
    def cell(label: str, data: bytes) -> Image.Image:
        return sheets.labelled(label, to_float(np.asarray(Image.open(io.BytesIO(data)))))

    whole, places = comparison.whole, comparison.places
    before = [[cell("Before", whole.before)], [cell("Before, 100%", each.before) for each in places]]
    after = [[cell(f"After: {comparison.caption}", whole.after)], [cell("After, 100%", each.after) for each in places]]
    return sheets.grid([[sheets.stacked([sheets.grid([row]) for row in side]) for side in (before, after)]])
