"""Sketches of a picture in another domain."""

import numpy as np
import torch
from helpers import photo, save
from torch.nn import functional as F

from polcli.training.data import counterparts
from polcli.training.data.counterparts import Described, find_counterparts, sketch
from polcli.training.data.datasets import Pictures, singles

PARTS = F.normalize(torch.randn(32, 32, 64, generator=torch.Generator().manual_seed(0)), dim=2)


def face(down, across, colour):
    """Sixteen by sixteen distinct patches, moved by whole ones, with a nose at the eighth."""
    pixels = torch.full((1, 3, 64, 64), 0.5)
    pixels[0, :, 4 * (8 + down) :, 4 * (8 + across) :][:, :4, :4] = torch.tensor(colour)[:, None, None]
    return Described(pixels, PARTS[None, 8 - down : 24 - down, 8 - across : 24 - across], torch.ones(1, 16, 16))


def test_the_other_nose_is_drawn_where_the_source_has_its_own(monkeypatch):
    monkeypatch.setattr(Described, "with_mirror_images", lambda self: self)
    cat, dog = face(2, -3, (0.0, 0.0, 1.0)), face(0, 0, (1.0, 0.0, 0.0))
    (drawn,) = sketch(cat, dog)
    assert (drawn[:3] - face(2, -3, (1.0, 0.0, 0.0)).pixels[0]).abs().max() < 0.2
    assert drawn[3].min() == 1


def test_every_picture_of_a_large_domain_gets_a_sketch_in_the_others(tmp_path, monkeypatch, untrained_backbones):
    monkeypatch.setattr(counterparts, "_MOST_CANDIDATES", 2)
    for index in range(5):
        save(tmp_path / f"grey/{index}.png", photo(40 + index, 32)[..., [1, 1, 1]])
    save(tmp_path / "red/a.png", np.full((32, 32, 3), (200, 0, 0), np.uint8))
    domains = [Pictures(singles(tmp_path / name), 32) for name in ("grey", "red")]
    of_grey, of_red = find_counterparts(domains, "test_vit.r160_in1k", "cpu")
    assert (of_grey[..., 4:7] == (200, 0, 0)).all() and of_grey[..., 7].any((1, 2)).all()
    assert not of_grey[..., :4].any() and not of_red[..., 4:].any()
