"""TorchRL's PPO with masks, on the native vector environment. Needs the `torchrl` extra."""

import gymnasium
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from quintaquark.arena import benchmark
from quintaquark.games import Quinta

ENVS, HORIZON, MINIBATCH = 64, 16, 256


class PerPoint(nn.Module):
    """A number for each point. TorchRL's batches may have an axis for time too."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(4, 16, 5, padding=2), nn.ReLU(), nn.Conv2d(16, 1, 1))

    def forward(self, planes):
        return self.layers(planes.float().flatten(0, -4)).view(*planes.shape[:-3], -1)


def main(updates: int = 60, games: int = 400) -> None:
    torch.manual_seed(0)
    # TorchRL resets the environments itself, and reads the mask from the observation.
    options = {"autoreset_mode": "Disabled", "mask": "observation"}
    envs = gymnasium.make_vec("quintaquark:Quinta-v1", ENVS, size=9, opponent="random", **options)
    env = GymWrapper(envs, categorical_action_encoding=True)
    env.set_seed(0)

    network = PerPoint()
    actor = ProbabilisticActor(
        TensorDictModule(network, "planes", "logits"),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=lambda logits, mask: MaskedCategorical(logits, mask=mask.bool()),
        return_log_prob=True,
    )
    critic = TensorDictModule(nn.Sequential(PerPoint(), nn.Linear(81, 1)), "planes", "state_value")
    advantage = GAE(gamma=0.95, lmbda=0.9, value_network=critic)
    objective = ClipPPOLoss(actor, critic, normalize_advantage=True)
    optimizer = torch.optim.Adam(objective.parameters(), 3e-3)

    frames = ENVS * HORIZON
    for rollout in Collector(env, actor, frames_per_batch=frames, total_frames=updates * frames):
        with torch.no_grad():
            samples = advantage(rollout).flatten()
        for rows in torch.randperm(frames).split(MINIBATCH):
            losses = objective(samples[rows])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()

    result = benchmark(Quinta(size=9), network, against="random", games=games)
    print(f"score against random: {result.score:.1%}")


if __name__ == "__main__":
    main()
