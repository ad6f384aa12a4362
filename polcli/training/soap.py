"""SOAP (arXiv 2409.11321): Adam, run in the eigenbasis of the gradient's covariance.

A convolution's weight is taken as an (outputs, inputs, taps) tensor with a basis per axis, which is
both cheaper and better here than one basis over inputs × taps. docs/design.md has the comparison.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def _rotate(tensor: Tensor, bases: list[Tensor], back: bool = False) -> Tensor:
    # Each contraction moves the first axis to the end, so a full round restores the order.
    for basis in bases:
        tensor = torch.tensordot(tensor, basis, ([0], [int(back)]))
    return tensor


class Soap(torch.optim.Optimizer):
    """Biases have no basis, so they get plain Adam, with a third of the step."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, betas: tuple[float, float]) -> None:
        super().__init__(parameters, {"lr": lr, "betas": betas})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._update(weight, weight.grad, group["lr"], *group["betas"])

    def _update(self, weight: Tensor, gradient: Tensor, lr: float, beta1: float, beta2: float) -> None:
        if gradient.ndim > 2:
            gradient = gradient.flatten(2).squeeze(2).contiguous()
        state = self.state[weight]
        if not state:
            sides = gradient.shape if gradient.ndim > 1 else ()
            state["step"] = 0
            state["mean"], state["square"] = torch.zeros_like(gradient), torch.zeros_like(gradient)
            state["covariances"] = [gradient.new_zeros(side, side) for side in sides]
            state["bases"] = [torch.eye(side, device=gradient.device) for side in sides]
        state["step"] = step = state["step"] + 1
        bases = state["bases"]

        for axis, covariance in enumerate(state["covariances"]):
            rows = gradient.movedim(axis, 0).flatten(1)
            covariance.addmm_(rows, rows.T, beta=beta2, alpha=1 - beta2)
            if step == 1:  # on the CPU, because MPS has no such factorisations
                bases[axis] = torch.linalg.eigh(covariance.cpu().double())[1].flip(1).to(gradient).contiguous()
            elif step < 5 or step % (5 if step < 100 else 20) == 0:
                # One round of power iteration, strongest direction first.
                product = covariance @ bases[axis]
                order = (product * bases[axis]).sum(0).argsort(descending=True, stable=True)
                state["square"] = state["square"].index_select(axis, order)
                bases[axis] = torch.linalg.qr(product[:, order].cpu().double())[0].to(gradient).contiguous()

        state["mean"].lerp_(gradient, 1 - beta1)
        state["square"].lerp_(_rotate(gradient, bases).square(), 1 - beta2)
        scale = (state["square"] / (1 - beta2**step)).sqrt_()
        scale += 1e-12 + 1e-6 * scale.max()  # or rounding errors along unused axes would become full steps
        # Just after a basis turns, `square` can be far too small along a new axis.
        direction = (_rotate(state["mean"], bases) / scale / (1 - beta1**step)).clamp_(-3, 3)
        weight.sub_(_rotate(direction, bases, back=True).reshape(weight.shape), alpha=lr if bases else lr / 3)
