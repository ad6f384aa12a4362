"""SOAP (arXiv 2409.11321): Adam, run in the eigenbasis of the gradient's covariance.

A convolution's weight is taken as an (outputs, inputs, taps) tensor with a basis per axis, which is
both cheaper and better here than one basis over inputs × taps. docs/design.md has the comparison.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def to_factorise(matrices: Tensor) -> Tensor:
    """In float64, and on the CPU where the device is MPS, which has neither that nor factorisations."""
    return (matrices.cpu() if matrices.is_mps else matrices).double()


def _rotate(stack: Tensor, bases: list[Tensor], back: bool = False) -> Tensor:
    """Each product moves the first of a weight's axes to the end, so a full round restores the order."""
    rotated = stack
    for basis in bases:
        rotated = torch.bmm(rotated.view(len(stack), len(basis[0]), -1).mT, basis.mT if back else basis)
    return rotated.view(stack.shape)


def _axes(weight: Tensor) -> Tensor:
    return weight.flatten(2).squeeze(2) if weight.ndim > 2 else weight


def _first_state(weight: Tensor) -> dict[str, Any]:
    shape = _axes(weight).shape
    sides = shape if len(shape) > 1 else ()
    return {
        "step": 0,
        "mean": weight.new_zeros(shape),
        "square": weight.new_zeros(shape),
        "covariances": [weight.new_zeros(side, side) for side in sides],
        "bases": [torch.eye(side, device=weight.device) for side in sides],
    }


class _Stack:
    """Weights of one shape, which are updated in one go. Each one's state becomes a view of the stack's."""

    def __init__(self, weights: list[Tensor], states: list[dict[str, Any]]) -> None:
        self.weights, self.states = weights, states
        self.mean, self.square = (torch.stack([state[key] for state in states]) for key in ("mean", "square"))
        self.covariances, self.bases = (
            [torch.stack(axis) for axis in zip(*(state[key] for state in states), strict=True)]
            for key in ("covariances", "bases")
        )
        for index, state in enumerate(states):
            state["mean"], state["square"] = self.mean[index], self.square[index]
            state["covariances"] = [each[index] for each in self.covariances]
            state["bases"] = [each[index] for each in self.bases]

    def update(self, lr: float, beta1: float, beta2: float) -> None:
        gradient = torch.stack([_axes(weight.grad) for weight in self.weights if weight.grad is not None]).contiguous()
        for state in self.states:
            state["step"] = step = state["step"] + 1
        for axis, (covariance, basis) in enumerate(zip(self.covariances, self.bases, strict=True), 1):
            rows = gradient.movedim(axis, 1).flatten(2)
            covariance.baddbmm_(rows, rows.mT, beta=beta2, alpha=1 - beta2)
            if step == 1:
                basis.copy_(torch.linalg.eigh(to_factorise(covariance))[1].flip(2).float())
            elif step < 5 or step % (5 if step < 100 else 20) == 0:
                self._turn(axis, covariance, basis)

        self.mean.lerp_(gradient, 1 - beta1)
        self.square.lerp_(_rotate(gradient, self.bases).square(), 1 - beta2)
        scale = (self.square / (1 - beta2**step)).sqrt_()
        # Without a floor, rounding errors along unused axes would become full steps.
        scale.add_(scale.amax(list(range(1, scale.ndim)), keepdim=True).add_(1e-6), alpha=1e-6)
        # Just after a basis turns, `square` can be far too small along a new axis.
        direction = (_rotate(self.mean, self.bases) / scale).div_(1 - beta1**step).clamp_(-3, 3)
        for weight, change in zip(self.weights, _rotate(direction, self.bases, back=True), strict=True):
            weight.sub_(change.view(weight.shape), alpha=lr if self.bases else lr / 3)

    def _turn(self, axis: int, covariance: Tensor, basis: Tensor) -> None:
        """One round of power iteration, strongest direction first."""
        product = covariance @ basis
        order = (product * basis).sum(1).argsort(descending=True, stable=True)
        for square, own in zip(self.square, order, strict=True):
            square.copy_(square.index_select(axis - 1, own))
        basis.copy_(torch.linalg.qr(to_factorise(product.gather(2, order[:, None].expand_as(product))))[0].float())


class Soap(torch.optim.Optimizer):
    """Biases have no basis, so they get plain Adam, with a third of the step."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, betas: tuple[float, float]) -> None:
        super().__init__(parameters, {"lr": lr, "betas": betas})
        self._stacks: dict[tuple[int, ...], list[_Stack]] = {}  # for the weights that had gradients last time

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._stacks = {}

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        weights = [weight for weight in group["params"] if weight.grad is not None]
        key = tuple(map(id, weights))
        if key not in self._stacks:
            self._stacks = {key: self._stacked(weights)}
        for stack in self._stacks[key]:
            stack.update(group["lr"], *group["betas"])

    def _stacked(self, weights: list[Tensor]) -> list[_Stack]:
        alike = defaultdict(list)
        for weight in weights:
            self.state[weight] = self.state[weight] or _first_state(weight)
            alike[weight.shape, self.state[weight]["step"]].append(weight)
        return [_Stack(each, [self.state[weight] for weight in each]) for each in alike.values()]
