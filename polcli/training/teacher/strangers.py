"""Sketches between domains that share no parts, such as cats and flowers: a typical subject replaces the old one."""

import torch
from torch import Tensor
from torch.nn import functional as F

_TYPICAL = 16
_OUTLINE = 3  # how readily a place counts as the new subject's; its mask is faint at ears and petals
_LEEWAY = 0.2  # of the side
_LIGHTNESS_RANGE = 0.08  # over which the darker subject gives way to the lighter


def typical_subjects(patches: Tensor, cut_outs: Tensor) -> Tensor:
    """A darker and a lighter mean (2, 4, H, W) of those pictures whose centred patches are most like the usual ones.

    `cut_outs` are the pictures, with their subjects as a fourth channel.
    """
    units = F.normalize(patches, dim=2)
    nearest = (units * units.mean(0)).sum((1, 2)).argsort(descending=True)[:_TYPICAL]
    pictures = cut_outs[nearest][lightness(cut_outs[nearest]).argsort()]
    half = -(-len(pictures) // 2)
    return torch.stack([pictures[:half].mean(0), pictures[-half:].mean(0)])


def lightness(cut_outs: Tensor) -> Tensor:
    """Of the subject of each of (B, 4, H, W)."""
    weights = cut_outs[:, 3:] + 1e-3
    return (cut_outs[:, :3] * weights).mean((1, 2, 3)) / weights.mean((1, 2, 3))


def _middle(subject: Tensor) -> Tensor:
    """The (x, y) of the densest part of a mask (1, 1, H, W), from −1 to 1."""
    density = F.avg_pool2d(F.adaptive_avg_pool2d(subject, 16), 9, 1, 4)[0, 0] + 1e-3
    weights = (density / density.max()) ** 8
    places = F.affine_grid(torch.eye(2, 3, device=subject.device)[None], [1, 1, 16, 16], False)[0]
    return torch.tensordot(weights, places) / weights.sum()


def in_place_of(cut_out: Tensor, usual_lightness: Tensor, typical: Tensor) -> Tensor:
    """One of `typical`, upright, in the place of the subject of `cut_out` (1, 4, H, W), and out of focus behind it."""
    new = typical[:1].lerp(typical[1:], ((lightness(cut_out) - usual_lightness) / _LIGHTNESS_RANGE + 0.5).clamp(0, 1))
    move = torch.cat([torch.eye(2, device=new.device), (_middle(new[:, 3:]) - _middle(cut_out[:, 3:]))[:, None]], 1)
    grid = F.affine_grid(move[None], list(cut_out.shape), False)
    moved = F.grid_sample(new, grid, "bilinear", "border", False)
    alpha = F.avg_pool2d(F.adaptive_avg_pool2d(moved[:, 3:], 16), 3, 1, 1, count_include_pad=False)
    alpha = (_OUTLINE * F.interpolate(alpha, moved.shape[2:], mode="bilinear")).clamp(max=1)
    return _backdrop(cut_out).lerp(_backdrop(new).mean((2, 3), keepdim=True), 0.5).lerp(moved[:, :3], alpha)


def _backdrop(cut_out: Tensor) -> Tensor:
    """What is beside the subject, blurred until it fills the picture."""
    beside = (1 - cut_out[:, 3:]) ** 4 + 1e-3
    sums = F.adaptive_avg_pool2d(torch.cat([cut_out[:, :3] * beside, beside], 1), 8)
    sums = F.avg_pool2d(F.avg_pool2d(sums, 3, 1, 1), 3, 1, 1)
    return F.interpolate(sums[:, :3] / sums[:, 3:], cut_out.shape[2:], mode="bicubic")


def aligned(sketch: Tensor, result: Tensor) -> Tensor:
    """`sketch` (3, H, W), moved to where `result` has drawn the most like it.

    The block cannot know a stranger's place to the pixel. Held to that, it would draw the mean of all places: a blur.
    """
    side, reach = sketch.shape[-1], round(_LEEWAY * sketch.shape[-1])
    both = torch.stack([sketch, result.detach().float()])
    detail = both - F.interpolate(F.adaptive_avg_pool2d(both, 4), side, mode="bilinear")
    of_sketch, of_result = torch.fft.rfft2(detail, (side + reach, side + reach))
    likeness = torch.fft.irfft2((of_result * of_sketch.conj()).sum(0), (side + reach, side + reach))
    near = likeness.roll((reach, reach), (0, 1))[: 2 * reach + 1, : 2 * reach + 1]
    best, places = near.argmax(), torch.arange(side, device=sketch.device) + reach
    rows, columns = ((places - move).clamp(0, side - 1) for move in (best // len(near), best % len(near)))
    return sketch[:, rows[:, None], columns]
