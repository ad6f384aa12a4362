"""Named arrays, and the safetensors files that hold them."""

import hashlib
import json
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from polcli.model.ops import Network, convolutions

METADATA_KEY = "polcli"
SUFFIX = ".safetensors"
# The repository's weights/ is installed as a package of its own, so that it is found from inside a clone too.
SHIPPED = Path(str(files("polcli_weights")))
AUTOENCODER = SHIPPED / f"autoencoder{SUFFIX}"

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


def serialised(weights: Weights, header: dict[str, Any]) -> bytes:
    """A whole file. Raises FloatingPointError if a weight is not finite in half precision."""
    if not all(np.abs(weight).max() <= np.finfo(np.float16).max for weight in weights.values()):
        raise FloatingPointError
    halved = {key: weight.astype(np.float16, order="C") for key, weight in weights.items()}
    return save(halved, {METADATA_KEY: json.dumps(header, sort_keys=True)})
