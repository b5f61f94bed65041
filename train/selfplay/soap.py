"""SOAP: AdamW in the eigenbasis of each matrix's gradients (Vyas et al., 2024).

Our matrices are so small that the rotations cost little beside the gradients. torch's Muon fits as
well, but works in bfloat16, which is slow on most CPUs.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_BETA1, _BETA2, _EPSILON = 0.9, 0.99, 1e-10
#: Steps between one basis and the next.
_REFRESH = 20
#: A longer side of a matrix is not rotated.
_MAX_SIDE = 128


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    gradient = weights.grad.reshape(-1, weights.shape[-1] if weights.ndim else 1)
                    direction = _direction(self.state[weights], gradient)
                    weights.mul_(1 - group["lr"] * group["weight_decay"])
                    weights.sub_(direction.view_as(weights), alpha=group["lr"])


def _direction(state: dict[str, Tensor], gradient: Tensor) -> Tensor:
    if not state:
        state |= {"step": torch.zeros(()), "mean": 0 * gradient, "square": 0 * gradient}
    step = int(state["step"].add_(1))
    for side, matrix in enumerate((gradient, gradient.T)):
        if 1 < len(matrix) <= _MAX_SIDE:
            _update_basis(state, side, matrix, step)
    state["mean"].lerp_(gradient, 1 - _BETA1)
    state["square"].lerp_(_rotated(state, gradient).square(), 1 - _BETA2)
    spread = (state["square"] / (1 - _BETA2**step)).sqrt_().add_(_EPSILON)
    scaled = _rotated(state, state["mean"]) / spread.mul_(1 - _BETA1**step)
    # Just after a new basis, a spread can be far too small.
    return _rotated(state, scaled.clamp_(-1, 1), back=True)


def _update_basis(state: dict[str, Tensor], side: int, matrix: Tensor, step: int) -> None:
    """Track the covariance of one side, and now and then turn its basis towards it."""
    covariance, basis = f"covariance{side}", f"basis{side}"
    if step == 1:
        state[covariance] = matrix @ matrix.T * (1 - _BETA2)
        # The decompositions run on the CPU, since Apple's MPS has neither them nor float64.
        vectors = torch.linalg.eigh(state[covariance].cpu().double()).eigenvectors
        state[basis] = vectors.flip(1).to(matrix.dtype).to(matrix.device)
        return
    state[covariance].addmm_(matrix, matrix.T, beta=_BETA2, alpha=1 - _BETA2)
    if step % _REFRESH == 0:
        # One step of power iteration, so that each vector stays near the one it replaces.
        turned = state[covariance] @ state[basis]
        order = (turned * state[basis]).sum(0).argsort(descending=True, stable=True)
        state["square"] = state["square"].index_select(side, order)
        state[basis] = torch.linalg.qr(turned[:, order].cpu()).Q.contiguous().to(matrix.device)


def _rotated(state: dict[str, Tensor], matrix: Tensor, back: bool = False) -> Tensor:
    if "basis0" in state:
        matrix = (state["basis0"] if back else state["basis0"].T) @ matrix
    if "basis1" in state:
        matrix = matrix @ (state["basis1"].T if back else state["basis1"])
    return matrix
