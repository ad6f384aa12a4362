"""`polcli restore`, `denoise`, `deblock`, `deblur` and `upscale`."""

from pathlib import Path
from typing import Any

import click

from polcli.commands.applying import APPLYING, run
from polcli.commands.options import SCALE, Decorator, stack


def _restoring(name: str, summary: str, *more: Decorator) -> click.Command:
    @click.command(name, help=f"{summary}\n\nINPUT is a picture, a folder, or - for stdin.")
    @stack(*more, APPLYING)
    @click.option("--weights", type=Path, metavar="FILE", help="Use this task file instead of the shipped one.")
    def command(weights: Path | None, **options: Any) -> None:
        run(weights or name, name, label=name, **options)

    return command


restore = _restoring("restore", "Mend whatever is wrong: noise, compression, softness, or several at once.")
denoise = _restoring("denoise", "Remove noise of unknown kind and strength.")
deblock = _restoring("deblock", "Remove JPEG artefacts.")
deblur = _restoring("deblur", "Sharpen a blurred picture.")
upscale = _restoring("upscale", "Enlarge, by 2 unless told, and clean on the way.", SCALE)
