"""The frozen encoder and decoder that all tasks share."""

import torch
from torch import Tensor, nn


class Autoencoder(nn.Module):
    """An exactly invertible embedding at half size.

    Twelve channels hold each 2×2 patch of pixels as (x − 0.5) × 4. The others start at zero and are
    the block's working memory.
    """

    channels = 32
    pixel_channels = 12
    stride = 2

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Conv2d(3, self.channels, 2, 2)
        self.decoder = nn.ConvTranspose2d(self.channels, 3, 2, 2)
        select = torch.eye(self.channels, self.pixel_channels).view(self.channels, 3, 2, 2)
        self.load_state_dict(
            {
                "encoder.weight": select * 4,
                "encoder.bias": select.sum((1, 2, 3)) * -2,
                "decoder.weight": select / 4,
                "decoder.bias": torch.full((3,), 0.5),
            }
        )
        self.requires_grad_(False)

    def encode(self, pixels: Tensor) -> Tensor:
        """(B, 3, H, W) from 0 to 1, with even sides, to (B, 32, H/2, W/2)."""
        return self.encoder(pixels.contiguous(memory_format=torch.channels_last))

    def decode(self, z: Tensor) -> Tensor:
        """The inverse of `encode`. Nothing is clipped."""
        return self.decoder(z)

    def forget(self, z: Tensor) -> Tensor:
        """Zero the working memory, which means nothing to a block that was not trained on it."""
        return z * (torch.arange(self.channels, device=z.device) < self.pixel_channels).view(1, -1, 1, 1)
