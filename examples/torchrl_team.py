"""TorchRL's multi-agent PPO on Quark's small task, an agent for each piece.

It needs the `torchrl` and `pettingzoo` extras. The pieces share one network, and each has its own
reward and value, which is the method known as IPPO.
"""

import numpy as np
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import PettingZooWrapper
from torchrl.modules import ProbabilisticActor
from torchrl.objectives import ClipPPOLoss, ValueEstimators

from quintaquark.arena import benchmark
from quintaquark.baselines import as_player
from quintaquark.envs import make_parallel_env
from quintaquark.games import Quark

TASK, RADIUS = {"layout": "random", "pieces": 8}, 2
FRAMES, MINIBATCH, EPOCHS = 1000, 100, 4
VIEW, PIECE = ("team", "observation", "view"), ("team", "observation", "piece")


class Shared(nn.Sequential):
    """An MLP on one piece's view, with each strength set against the piece's own."""

    def __init__(self, outputs: int) -> None:
        super().__init__(
            nn.Linear(3 * (2 * RADIUS + 1) ** 2, 64), nn.ReLU(), nn.Linear(64, outputs)
        )

    def forward(self, view, piece):
        friends, foes, _ = view.flatten(-2).float().unbind(-2)
        weaker = (foes > 0) & (foes < piece[..., :1])
        return super().forward(torch.cat([friends > 0, weaker, (foes > 0) & ~weaker], -1).float())


def main(updates: int = 40, games: int = 400) -> None:
    torch.manual_seed(0)
    options = {"reward": "piece", "info": "numeric", "radius": RADIUS}
    pieces = make_parallel_env(opponent="random", **options, **TASK)
    groups = {"team": pieces.possible_agents}
    env = PettingZooWrapper(pieces, group_map=groups, use_mask=True, done_on_any=False, seed=0)

    network = Shared(4)
    actor = ProbabilisticActor(
        TensorDictModule(network, [VIEW, PIECE], [("team", "logits")]),
        in_keys={"logits": ("team", "logits")},
        out_keys=[env.action_key],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )
    critic = TensorDictModule(Shared(1), [VIEW, PIECE], [("team", "value")])
    objective = ClipPPOLoss(actor, critic, normalize_advantage=True, entropy_coeff=0.01)
    keys = {name: ("team", name) for name in ("reward", "action", "value", "done", "terminated")}
    objective.set_keys(**keys)
    objective.make_value_estimator(ValueEstimators.GAE, gamma=0.85, lmbda=0.8)
    optimizer = torch.optim.Adam(objective.parameters(), 3e-3)

    for rollout in Collector(env, actor, frames_per_batch=FRAMES, total_frames=updates * FRAMES):
        rewards = rollout["next", "team", "reward"]
        rollout["next", "team", "reward"] = 10 * torch.where(rewards > 0, 2 * rewards, rewards)
        with torch.no_grad():
            objective.value_estimator(rollout)
        for _ in range(EPOCHS):
            for rows in torch.randperm(FRAMES).split(MINIBATCH):
                losses = objective(rollout[rows])
                optimizer.zero_grad()
                sum(
                    losses[f"loss_{name}"] for name in ("objective", "critic", "entropy")
                ).backward()
                optimizer.step()

    def policy(observations):
        seen = list(observations.values())
        inputs = (
            torch.as_tensor(np.stack([one[key] for one in seen])) for key in ("view", "piece")
        )
        return dict(zip(observations, network(*inputs).argmax(-1).tolist(), strict=True))

    game = Quark(**TASK)
    player = as_player(policy, game, actions="parallel", radius=RADIUS)
    print(f"score against random: {benchmark(game, player, 'random', games).score:.1%}")


if __name__ == "__main__":
    main()
