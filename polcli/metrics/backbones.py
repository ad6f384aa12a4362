"""Pretrained networks, fetched by name. Only training and `eval` use them."""

from typing import Any

import torch
from torch import Tensor, nn

from polcli.errors import PolcliError, import_extra


class Backbone(nn.Module):
    """A frozen timm network that takes pixels from 0 to 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__()
        timm = import_extra("timm", "backbones", f"The network {name}")
        try:
            self.network = timm.create_model(name, pretrained=True, **options).eval().requires_grad_(False)
        except Exception as error:  # timm passes on whatever its hub client and that client's HTTP library raise
            raise PolcliError(
                f"The network {name} could not be downloaded from Hugging Face ({type(error).__name__}); "
                "check its name and your connection."
            ) from error
        for statistic in ("mean", "std"):
            self.register_buffer(statistic, torch.tensor(self.network.pretrained_cfg[statistic]).view(3, 1, 1))

    def standardise(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean) / self.std

    def forward(self, pixels: Tensor) -> Any:
        return self.network(self.standardise(pixels))
