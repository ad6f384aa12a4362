"""Kernel Inception Distance (Bińkowski et al. 2018), on any features."""

from torch import Tensor


def kernel_distance(one: Tensor, other: Tensor) -> float:
    """Over whole sets of (pictures, features): no subsets are drawn, so it repeats exactly."""

    def mean_kernel(x: Tensor, y: Tensor) -> Tensor:
        kernel = (x @ y.T / x.shape[1] + 1) ** 3
        if x is y and len(x) > 1:
            return (kernel.sum() - kernel.trace()) / (len(x) * (len(x) - 1))
        return kernel.mean()

    return float(mean_kernel(one, one) + mean_kernel(other, other) - 2 * mean_kernel(one, other))
