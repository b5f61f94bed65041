"""SOAP: AdamW in the eigenbasis of each matrix's gradients (Vyas et al., 2024).

Our matrices are so small that the rotations cost little beside the gradients. torch's Muon fits as
well, but works in bfloat16, which is slow on most CPUs.
"""

from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

_BETA1, _BETA2, _EPSILON = 0.9, 0.99, 1e-10
#: Steps between one basis and the next.
_REFRESH = 20
_MAX_SIDE = 128


class Soap(torch.optim.Optimizer):
    """SOAP, a torch optimiser that trains small networks in far fewer steps than Adam does.

    For Stable-Baselines3, give `policy_kwargs={"optimizer_class": Soap}`.

    Args:
        params: The parameters, or groups of them, as for any torch optimiser.
        lr: The learning rate. The one that suits Adam is a good start.
        weight_decay: As in AdamW.
        max_side: A longer side of a matrix is not rotated, to save time.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        max_side: int = _MAX_SIDE,
    ) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "max_side": max_side})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update the weights. Returns the loss that `closure` computes, if there is one."""
        with torch.enable_grad():
            loss = closure and closure()
        for group in self.param_groups:
            if weights := [one for one in group["params"] if one.grad is not None]:
                gradients = [_widened(_as_matrix(one.grad)) for one in weights]
                states = [self.state[one] for one in weights]
                # A saved optimiser may lack the key.
                directions = _directions(states, gradients, group.get("max_side", _MAX_SIDE))
                shaped = [step.view_as(one) for step, one in zip(directions, weights, strict=True)]
                torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(weights, shaped, alpha=group["lr"])
        return loss


def _widened(tensor: Tensor) -> Tensor:
    """At least float32: half precision has no QR, and its squares underflow."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _as_matrix(gradient: Tensor) -> Tensor:
    """A convolution has a row for each output channel. Otherwise the last axis is the columns."""
    if gradient.ndim > 3:
        return gradient.flatten(1).contiguous()
    return gradient.reshape(-1, gradient.shape[-1] if gradient.ndim else 1).contiguous()


def _directions(
    states: list[dict[str, Tensor]], gradients: list[Tensor], max_side: int
) -> list[Tensor]:
    """Adam's steps in the rotated spaces. One call serves all matrices wherever torch has one."""
    for state, gradient in zip(states, gradients, strict=True):
        if not state:
            state |= {"step": torch.zeros(()), "mean": 0 * gradient, "square": 0 * gradient}
        elif state["mean"].dtype != gradient.dtype:  # loading casts it to the weights' type
            state |= {name: _widened(tensor) for name, tensor in state.items()}
    torch._foreach_add_([state["step"] for state in states], 1)
    steps = [int(state["step"]) for state in states]
    for state, gradient, step in zip(states, gradients, steps, strict=True):
        for side, length in enumerate(gradient.shape):
            if 1 < length <= max_side:
                _update_basis(state, side, gradient.T if side else gradient, step)
    means, squares = ([state[name] for state in states] for name in ("mean", "square"))
    torch._foreach_lerp_(means, gradients, 1 - _BETA1)
    rotated = list(map(_rotated, states, gradients))
    torch._foreach_lerp_(squares, torch._foreach_mul(rotated, rotated), 1 - _BETA2)
    spreads = torch._foreach_div(squares, [1 - _BETA2**step for step in steps])
    torch._foreach_sqrt_(spreads)
    torch._foreach_add_(spreads, _EPSILON)
    torch._foreach_mul_(spreads, [1 - _BETA1**step for step in steps])
    scaled = torch._foreach_div(list(map(_rotated, states, means)), spreads)
    # Just after a new basis, a spread can be far too small.
    return [
        _rotated(state, one.clamp_(-1, 1), back=True)
        for state, one in zip(states, scaled, strict=True)
    ]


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
