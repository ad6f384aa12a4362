"""Published networks to compare with. Their weights are not part of the project: give their folder."""

from pathlib import Path

import ncnn
import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from polcli.engines.cpu import compiled
from polcli.model.modules import load_arrays
from polcli.model.ops import Conv


class Denoiser:
    """FFDNet or DnCNN: 3×3 convolutions with ReLU between. `quick` runs them in polcli's engine."""

    def __init__(self, folder: Path, name: str, quick: bool) -> None:
        weights = load_file(folder / f"{name}.safetensors")
        self.name = name
        convs = [Conv(*weights[f"{index}.weight"].shape[1::-1]) for index in range(len(weights) // 2)]

        def network(ops, x):
            for index, conv in enumerate(convs):
                x = ops.conv(str(index), conv, ops.relu(x) if index else x)
            return x

        if quick:
            run = compiled(network, weights)
            self.run = lambda x: torch.from_numpy(run(x.numpy()))
        else:
            layers = nn.ModuleList(nn.Conv2d(*conv[:5]) for conv in convs)
            load_arrays(layers, weights)
            stack = nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU(inplace=True))][:-1])
            stack.to(memory_format=torch.channels_last)
            self.run = lambda x: stack(x.contiguous(memory_format=torch.channels_last))

    @torch.inference_mode()
    def __call__(self, picture: np.ndarray, sigma: float) -> np.ndarray:
        """uint8 (H, W, 3) in and out. Only FFDNet uses `sigma`."""
        x = to_tensor(picture)
        if self.name == "dncnn":
            return to_picture(x - self.run(x))
        height, width = picture.shape[:2]
        x = F.pixel_unshuffle(F.pad(x, (0, width % 2, 0, height % 2), mode="replicate"), 2)
        x = self.run(torch.cat([x, torch.full_like(x[:, :1], sigma / 255)], 1))
        return to_picture(F.pixel_shuffle(x, 2))[:height, :width]


class Upscaler:
    """SPAN, which enlarges by 2, or Real-ESRGAN's small model, by 4. Both are published for ncnn."""

    def __init__(self, folder: Path, name: str) -> None:
        self.net = ncnn.Net()
        self.net.opt.use_bf16_storage = self.net.opt.use_fp16_storage = False
        self.net.load_param(str(folder / f"{name}.param"))
        self.net.load_model(str(folder / f"{name}.bin"))

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        planes = to_tensor(picture)[0].contiguous().numpy()
        with self.net.create_extractor() as extractor:
            extractor.input(self.net.input_names()[0], ncnn.Mat(planes))
            return to_picture(torch.from_numpy(np.array(extractor.extract(self.net.output_names()[0])[1]))[None])


def to_tensor(picture: np.ndarray) -> Tensor:
    return torch.tensor(picture).permute(2, 0, 1)[None] / 255


def to_picture(x: Tensor) -> np.ndarray:
    return (x[0].clamp(0, 1) * 255).round().byte().permute(1, 2, 0).numpy()


class Translator:
    """GAN Compression's horse2zebra or, with no folder, CycleGAN's generator with random weights."""

    def __init__(self, folder: Path | None) -> None:
        self.separable = folder is not None
        if folder:
            stored = load_file(folder / "gan_compression_horse2zebra.safetensors")
            weights = {key.removeprefix("model."): torch.tensor(value) for key, value in stored.items()}
        else:
            shapes = {
                "1": (64, 3, 7),
                "4": (128, 64, 3),
                "7": (256, 128, 3),
                "19": (256, 128, 3),
                "22": (128, 64, 3),
                "26": (3, 64, 7),
            }
            shapes |= {f"{block}.conv_block.{half}": (256, 256, 3) for block in range(10, 19) for half in (1, 6)}
            weights = {f"{name}.weight": torch.randn(*shape, shape[-1]) / 50 for name, shape in shapes.items()}
        self.weights = {
            key: value.contiguous(memory_format=torch.channels_last) if value.ndim == 4 else value
            for key, value in weights.items()
        }

    def _layer(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")

    def _half_block(self, x: Tensor, name: str) -> Tensor:
        x = F.pad(x, (1,) * 4, mode="reflect")
        if not self.separable:
            return F.instance_norm(F.conv2d(x, *self._layer(name)))
        x = F.instance_norm(F.conv2d(x, *self._layer(f"{name}.conv.0"), groups=x.shape[1]))
        return F.instance_norm(F.conv2d(x, *self._layer(f"{name}.conv.2")))

    @torch.inference_mode()
    def __call__(self, picture: np.ndarray) -> np.ndarray:
        x = F.pad(to_tensor(picture) * 2 - 1, (3,) * 4, mode="reflect")
        for name, stride in (("1", 1), ("4", 2), ("7", 2)):
            x = F.instance_norm(F.conv2d(x, *self._layer(name), stride, stride - 1)).relu_()
        for block in range(10, 19):
            x = x + self._half_block(self._half_block(x, f"{block}.conv_block.1").relu_(), f"{block}.conv_block.6")
        for name in ("19", "22"):
            x = F.instance_norm(F.conv_transpose2d(x, *self._layer(name), 2, 1, 1)).relu_()
        return to_picture(F.conv2d(F.pad(x, (3,) * 4, mode="reflect"), *self._layer("26")).tanh() / 2 + 0.5)
