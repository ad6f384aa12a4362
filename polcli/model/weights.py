"""Named arrays, and the safetensors files that hold them."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from polcli.atomic import writing
from polcli.model import catalogue
from polcli.model.architecture import Network, convolutions

Weights = dict[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]


def digest(weights: Weights) -> str:
    """A hash of weights as a file stores them. The file's own bytes vary with the order of its keys."""
    sha = hashlib.sha256()
    for name in sorted(weights):
        sha.update(name.encode() + weights[name].astype("<f2").tobytes())
    return sha.hexdigest()


def shapes(*networks: Network) -> Shapes:
    wanted: Shapes = {}
    for network in networks:
        for name, conv in convolutions(network).items():
            wanted |= {f"{name}.weight": conv.weight_shape, f"{name}.bias": (conv.outputs,)}
    return wanted


def fits(weights: Weights, wanted: Shapes) -> bool:
    return wanted == {name: weight.shape for name, weight in weights.items() if np.isfinite(weight).all()}


def save_weights(path: Path, weights: Weights, header: dict[str, Any]) -> None:
    """Raises FloatingPointError, and writes nothing, if a weight is not finite in half precision."""
    if not all(np.abs(weight).max() <= np.finfo(np.float16).max for weight in weights.values()):
        raise FloatingPointError
    halved = {key: weight.astype(np.float16, order="C") for key, weight in weights.items()}
    metadata = json.dumps({"format": catalogue.FORMAT, **header}, sort_keys=True)
    with writing(path) as file:
        file.write(save(halved, {catalogue.METADATA_KEY: metadata}))
