"""Pictures and tasks that tests make for themselves."""

import io
import json

import numpy as np
import skimage.data
import torch
from PIL import Image

from polcli.images.read import Source
from polcli.model.architecture import BlockSpec, DiscriminatorSpec
from polcli.model.modules import Autoencoder, Block, Layers, arrays
from polcli.model.space import Space
from polcli.model.task import Task


def photo(height=64, width=80):
    """Part of a face, from scikit-image's public-domain astronaut."""
    return np.ascontiguousarray(skimage.data.astronaut()[60 : 60 + height, 170 : 170 + width])


def noisy(pixels, sigma=25, seed=0):
    noise = np.random.default_rng(seed).normal(0, sigma, pixels.shape)
    return np.rint(pixels + noise).clip(0, 255).astype(np.uint8)


def save(path, pixels=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(noisy(photo()) if pixels is None else pixels).save(path, **options)
    return path


def coded(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def load(path):
    with Image.open(path) as image:
        return np.asarray(image)


def read(path):
    return Source.of(path).read()


def levels_apart(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(float) - other).max()


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def random_task(path, widths=(8, 8), gated=False, kind="gain", seed=0, shape=(), **fields):
    """An untrained task whose every weight matters, so that a seam or a wrong margin shows."""
    torch.manual_seed(seed)
    levels = len(widths) - 1
    block = Block(BlockSpec(widths, (1,) * levels, (1,) * levels, gated, step_size=0.5, **dict(shape)))
    with torch.no_grad():
        block.last.weight.mul_(4)
        for weight in block.context.parameters():
            weight.mul_(1.5)
    embedding = block.spec.embedding
    spec = DiscriminatorSpec(kind, (8, 8), 2, channels=embedding.channels, classes=len(block.spec.domains))
    if embedding.widths:
        weights = arrays(Autoencoder(embedding))
        weights[f"decoder.{len(embedding.widths) - 1}.bias"] += 0.5
        fields["space"] = Space(weights)
    Task(path.stem, block.spec, arrays(block), spec, arrays(Layers(spec.votes)), 2, 3, **fields).save(path)
    return path
