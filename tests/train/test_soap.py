import pytest
import torch

from quintaquark.train.soap import Soap


def fit(make, steps, reloaded_at=None):
    """The loss left on a regression whose inputs are strongly correlated."""
    torch.manual_seed(0)
    mixing = torch.linalg.qr(torch.randn(16, 16)).Q * torch.logspace(0, -2, 16)
    inputs, truth = torch.randn(256, 16) @ mixing.T, torch.randn(16, 8)
    layer = torch.nn.Linear(16, 8)
    optimizer = make(layer.parameters())
    for step in range(steps):
        if step == reloaded_at:
            saved, optimizer = optimizer.state_dict(), make(layer.parameters())
            optimizer.load_state_dict(saved)
        optimizer.param_groups[0]["lr"] = 0.1 * (1 - step / steps)
        optimizer.zero_grad()
        loss = (layer(inputs) - inputs @ truth).square().mean()
        loss.backward()
        optimizer.step()
    return loss.item()


def soap(parameters):
    return Soap(parameters, 0.0)


def test_it_fits_correlated_inputs_better_than_adam():
    assert fit(soap, 150) < fit(torch.optim.Adam, 150) / 2


def test_a_side_beyond_max_side_is_not_rotated():
    assert fit(lambda parameters: Soap(parameters, 0.0, max_side=15), 150) > 2 * fit(soap, 150)


class OnMps(torch.Tensor):
    """Refuses what Apple's MPS lacks, until it is moved to the CPU."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function is torch.Tensor.cpu:
            return args[0].as_subclass(torch.Tensor)
        assert function not in (torch.Tensor.double, torch.linalg.eigh, torch.linalg.qr)
        return super().__torch_function__(function, types, args, kwargs)


def test_it_needs_no_float64_and_no_decomposition_on_the_device():
    torch.manual_seed(0)
    plain, on_mps = torch.zeros(4, 3), torch.zeros(4, 3).as_subclass(OnMps)
    optimizer = soap([plain, on_mps])
    optimizer.param_groups[0]["lr"] = 0.1
    for gradient in torch.randn(21, 4, 3):
        plain.grad, on_mps.grad = gradient, gradient.as_subclass(OnMps)
        optimizer.step()
    assert isinstance(optimizer.state[on_mps]["covariance0"], OnMps)
    assert plain.any() and torch.equal(plain, on_mps)


def test_its_saved_state_is_all_that_it_needs():
    assert fit(soap, 50, reloaded_at=27) == fit(soap, 50)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_it_trains_and_reloads_in_half_precision(dtype):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(8, 8).to(dtype), torch.randn(64, 8).to(dtype)
    optimizer, losses = Soap(layer.parameters(), 1e-2), []
    for step in range(60):
        if step == 30:
            optimizer.load_state_dict(optimizer.state_dict())
        optimizer.zero_grad()
        losses.append(layer(inputs).square().mean())
        losses[-1].backward()
        optimizer.step()
    assert layer.weight.dtype == dtype and losses[-1] < losses[0] / 5
