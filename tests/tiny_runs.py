"""A command for each way of training, on a few small pictures."""

import numpy as np
import tifffile
from helpers import noisy, photo, save, spotted

TINY = "widths = [8, 8]\nunits_down = [0]\nunits_up = [1]\ncrop = 32\nbatch = 2\nvalidations = 2\n"
TINY_UNPAIRED = TINY + "size = 32\nn_min = 3\nn_max = 4\nstep_size = 0.25\n"
PAIRED = ["train", "paired", "--clean", "clean", "--degrade", "noise:25", "--recipe", "tiny.toml"]
UNPAIRED = ["train", "unpaired", "--source", "noisy", "--target", "clean", "--recipe", "unpaired.toml"]
STAGED = [*UNPAIRED, "--method", "cycle", "--recipe", "staged.toml"]
MASKED = [*UNPAIRED, "--recipe", "masked.toml", "--neutral", "clean"]
MULTI = ["train", "multi", "--domain", "a=noisy", "--domain", "b=clean", "--recipe", "multi.toml"]
STYLE = ["train", "style", "--target", "clean/a.png", "--source", "noisy", "--recipe", "style.toml"]
REVERSE = [*UNPAIRED, "--reverse-of", "deblur", "--neutral", "clean", "--recipe", "style.toml"]
NOISY = ["train", "noisy", "--source", "spotted.tif"]
AUTOENCODER = ["train", "autoencoder", "--clean", "clean", "--recipe", "tiny.toml"]
EVERY_KIND = {
    "paired": PAIRED,
    "unpaired": UNPAIRED,
    "masked": MASKED,
    "cycle": [*UNPAIRED, "--method", "cycle"],
    "after": [*PAIRED, "--after", "denoise"],
    "noisy": NOISY,
    "style": STYLE,
    "reverse": [*REVERSE, "--recipe", "reverse.toml"],
    "multi": MULTI,
    "staged": STAGED,
    "paper": [*UNPAIRED, "--preset", "paper"],
    "autoencoder": AUTOENCODER,
}


def write_data(tmp_path):
    for name, pixels in {"a": photo(), "b": photo(20, 9)}.items():
        save(tmp_path / f"clean/{name}.png", pixels)
        save(tmp_path / f"noisy/{name}.bmp", noisy(pixels))
    tifffile.imwrite(tmp_path / "spotted.tif", spotted(np.stack([photo(128, 128)[..., 1]] * 2)))
    (tmp_path / "tiny.toml").write_text(TINY)
    (tmp_path / "unpaired.toml").write_text(TINY_UNPAIRED)
    (tmp_path / "style.toml").write_text(TINY + "size = 48")
    (tmp_path / "reverse.toml").write_text(TINY + "size = 48\npattern = true")
    (tmp_path / "staged.toml").write_text(TINY_UNPAIRED + "[[stage]]\n[[stage]]\nbatch = 1\n[[stage]]")
    (tmp_path / "multi.toml").write_text(TINY_UNPAIRED + 'subject = "test_vit.r160_in1k"\n')
    (tmp_path / "masked.toml").write_text(TINY_UNPAIRED + 'gated = true\nsubject = "test_vit.r160_in1k"\n')
