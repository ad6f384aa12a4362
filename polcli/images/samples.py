"""Between the types that samples come in. Here white is the type's largest value, or 1 for floats."""

import numpy as np


def full_scale(dtype: np.dtype) -> int:
    """The value of white."""
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)


def to_float(samples: np.ndarray) -> np.ndarray:
    """float32, with white at 1."""
    return np.divide(samples, np.float32(full_scale(samples.dtype)), dtype=np.float32)


def from_float(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "f":
        return values.astype(dtype)
    return np.rint(np.nan_to_num(values).clip(0, 1) * full_scale(dtype)).astype(dtype)


def to_bytes(values: np.ndarray) -> np.ndarray:
    return from_float(values, np.dtype(np.uint8))


def to_depth(samples: np.ndarray, dtype: type) -> np.ndarray:
    return samples if samples.dtype == dtype else from_float(to_float(samples), np.dtype(dtype))


def rescale_bits(samples: np.ndarray, bits: int, wanted: int) -> np.ndarray:
    """Samples that use `bits` bits, as samples that use `wanted`."""
    if bits == wanted and samples.dtype != bool:
        return samples
    scaled = np.rint(samples * np.float32((2**wanted - 1) / (2**bits - 1)))
    return scaled.astype(np.uint8 if wanted <= 8 else np.uint16)


def unpremultiplied(pixels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return from_float(to_float(pixels) / np.maximum(to_float(alpha), 1e-6), pixels.dtype)
