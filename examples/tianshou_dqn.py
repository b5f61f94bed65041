"""Tianshou's DQN with masks, on the native vector environment. Needs the `tianshou` extra."""

import gymnasium
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.trainer import OffPolicyTrainerParams
from torch import nn

from quintaquark.arena import benchmark
from quintaquark.games import Quinta

ENVS = 64


class TianshouEnvs:
    """A Gymnasium vector environment as Tianshou's collector calls one. It steps all at once."""

    is_async = False

    def __init__(self, envs) -> None:
        self.envs, self.action_space = envs, [envs.single_action_space] * envs.num_envs

    def __len__(self) -> int:
        return self.envs.num_envs

    def reset(self, env_id=slice(None)):
        chosen = np.zeros(len(self), bool)
        chosen[env_id] = True
        seen, _ = self.envs.reset(options={"reset_mask": chosen})
        return self.renamed(seen)[env_id], np.full(chosen.sum(), {})

    def step(self, actions, env_id):
        seen, rewards, terminated, truncated, _ = self.envs.step(actions)
        return self.renamed(seen), rewards, terminated, truncated, np.full(len(self), {})

    def renamed(self, seen):
        return Batch(obs=seen["planes"], mask=seen["action_mask"].astype(bool))


class QNetwork(nn.Sequential):
    def forward(self, planes, state=None, info=None):
        return super().forward(torch.as_tensor(planes).float()).flatten(1), state


def main(steps: int = 40_000, games: int = 400) -> None:
    torch.manual_seed(0)
    options = {"autoreset_mode": "Disabled", "mask": "observation"}
    envs = gymnasium.make_vec("quintaquark:Quinta-v1", ENVS, size=9, opponent="random", **options)
    envs.reset(seed=0)

    network = QNetwork(nn.Conv2d(4, 16, 5, padding=2), nn.ReLU(), nn.Conv2d(16, 1, 5, padding=2))
    policy = DiscreteQLearningPolicy(
        model=network, action_space=envs.single_action_space, eps_training=0.1
    )
    dqn = DQN(policy=policy, optim=AdamOptimizerFactory(1e-3), gamma=0.8, target_update_freq=50)
    buffer = VectorReplayBuffer(20_000, ENVS)
    dqn.run_training(
        OffPolicyTrainerParams(
            training_collector=Collector(dqn, TianshouEnvs(envs), buffer, exploration_noise=True),
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=4 * ENVS,
            update_step_num_gradient_steps_per_sample=1 / 64,
            batch_size=128,
            verbose=False,
            show_progress=False,
        )
    )

    result = benchmark(Quinta(size=9), network, against="random", games=games)
    print(f"score against random: {result.score:.1%}")


if __name__ == "__main__":
    main()
