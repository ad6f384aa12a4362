"""Pictures and tasks that tests make for themselves."""

import io
import json
import struct
import zlib
from functools import cache

import numpy as np
import skimage.data
import torch
from PIL import Image, ImageSequence

from polcli.images.read import Source
from polcli.model.autoencoder import Space
from polcli.model.block import BlockSpec
from polcli.model.discriminators import GainSpec, PatchSpec
from polcli.model.modules import Autoencoder, Block, Layers, arrays
from polcli.model.task import Task

_astronaut = cache(skimage.data.astronaut)


def photo(height=64, width=80):
    """Part of a face, from scikit-image's public-domain astronaut."""
    return _astronaut()[60 : 60 + height, 170 : 170 + width].copy()


def noisy(pixels, sigma=25, seed=0):
    noise = np.random.default_rng(seed).normal(0, sigma, pixels.shape)
    return np.rint(pixels + noise).clip(0, 255).astype(np.uint8)


def spotted(grey):
    """With salt and pepper on a tenth of the pixels."""
    draws = np.random.default_rng(0).random(grey.shape)
    return np.where(draws < 0.1, np.where(draws < 0.05, 0, 255), grey).astype(np.uint8)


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
    """All but the records and locks that polcli keeps beside its outputs."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(x.relative_to(folder).as_posix() for x in found if x.name not in (".polcli-record", ".polcli-lock"))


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
    if kind == "gain":
        specialists = fields.get("specialists")
        spec = GainSpec((8, 8), 2, 1 + len(specialists) if specialists else 0, channels=embedding.channels)
    else:
        spec = PatchSpec((8, 8), 2, len(block.spec.domains)) if kind else None
    if embedding.widths:
        weights = arrays(Autoencoder(embedding))
        weights[f"decoder.{len(embedding.widths) - 1}.bias"] += 0.5
        fields["space"] = Space(weights)
    task = Task(
        name=path.stem,
        purpose="restoration" if kind == "gain" else "translation",
        block=block.spec,
        block_weights=arrays(block),
        discriminator=spec,
        discriminator_weights=arrays(Layers(spec.votes)) if spec else {},
        n_min=2,
        n_max=3,
        **fields,
    )
    path.write_bytes(task.serialised())
    return path


def segment(marker, payload):
    """Of a JPEG."""
    return struct.pack(">BBH", 255, marker, len(payload) + 2) + payload


def chunk(name, content):
    """Of a PNG."""
    return len(content).to_bytes(4) + name + content + zlib.crc32(name + content).to_bytes(4)


def frames_of(path):
    """Each one's RGB pixels and milliseconds, as Pillow reads them."""
    with Image.open(path) as image:
        return [(np.asarray(each.convert("RGB")), each.info["duration"]) for each in ImageSequence.Iterator(image)]


def gain(result, damaged, clean):
    """In dB, on any scale."""
    before, after = (np.square(each.astype(float) - clean).mean() for each in (damaged, result))
    return 10 * np.log10(before / after)
