"""Pretrained networks, fetched by name. Only training and `eval` use them."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from polcli.errors import PolcliError


def _not_downloaded(name: str, error: Exception) -> PolcliError:
    return PolcliError(
        f"The network {name} could not be downloaded from Hugging Face ({type(error).__name__}); check your connection."
    )


class Backbone(nn.Module):
    """A frozen timm network that takes pixels from 0 to 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__()
        if not timm.is_model(name) and ":" not in name:  # a colon names a hub or a folder
            raise PolcliError(f"timm has no network {name}; check its name.")
        try:
            self.network: Any = timm.create_model(name, pretrained=True, **options).eval().requires_grad_(False)
        except (TypeError, AssertionError, IndexError, RuntimeError, ValueError) as error:
            if isinstance(error, OSError):  # the hub's errors are both
                raise _not_downloaded(name, error) from error
            raise PolcliError(
                f"The network {name} cannot serve here ({error}); choose a convolutional one as backbone, "
                "and a vision transformer as subject."
            ) from error
        except Exception as error:  # timm passes on whatever its hub client and that client's HTTP library raise
            raise _not_downloaded(name, error) from error
        for statistic in ("mean", "std"):
            self.register_buffer(statistic, torch.tensor(self.network.pretrained_cfg[statistic]).view(3, 1, 1))

    def standardise(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean) / self.std

    def forward(self, pixels: Tensor) -> Any:
        return self.network(self.standardise(pixels))
