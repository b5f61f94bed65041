"""PPO in one file, on the native vector environment: a CNN learns to beat random on 9×9."""

import gymnasium
import torch
from torch import nn

from quintaquark.arena import benchmark
from quintaquark.games import Quinta

ENVS, HORIZON, MINIBATCH = 64, 16, 256
GAMMA, LAMBDA, CLIP, ENTROPY = 0.95, 0.9, 0.2, 0.01


class Agent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(4, 16, 5, padding=2), nn.ReLU(), nn.Conv2d(16, 2, 1))

    def forward(self, observations):
        logits, values = self.layers(observations).flatten(2).unbind(1)
        return logits, values.mean(1)

    def policy_and_values(self, observations, masks):
        logits, values = self(observations.float())
        return torch.distributions.Categorical(logits=logits.masked_fill(masks == 0, -1e9)), values


def main(updates: int = 60, games: int = 400) -> None:
    torch.manual_seed(0)
    # With same-step autoreset every step is a real transition, and every mask has a legal move.
    envs = gymnasium.make_vec(
        "quintaquark:Quinta-v1", ENVS, size=9, opponent="random", autoreset_mode="SameStep"
    )
    agent = Agent()
    optimizer = torch.optim.Adam(agent.parameters(), 3e-3)
    observations, infos = envs.reset(seed=0)

    for update in range(updates):
        rollout = []
        with torch.no_grad():
            for step in range(HORIZON + 1):
                seen = torch.as_tensor(observations), torch.as_tensor(infos["action_mask"])
                policy, values = agent.policy_and_values(*seen)
                if step < HORIZON:
                    actions = policy.sample()
                    observations, rewards, ended, _, infos = envs.step(actions.numpy())
                    results = torch.as_tensor(rewards).float(), torch.as_tensor(ended)
                    rollout.append((*seen, actions, policy.log_prob(actions), values, *results))
        *inputs, old_values, rewards, ended = map(torch.stack, zip(*rollout, strict=True))

        # Quinta never truncates. In Quark, bootstrap a truncated episode from infos["final_obs"].
        advantages, later = torch.zeros_like(rewards), 0.0
        for step in reversed(range(HORIZON)):
            future = GAMMA * (values + LAMBDA * later) * ~ended[step]
            later = advantages[step] = rewards[step] + future - old_values[step]
            values = old_values[step]

        samples = [each.flatten(0, 1) for each in (*inputs, advantages, advantages + old_values)]
        for rows in torch.randperm(ENVS * HORIZON).split(MINIBATCH):
            planes, masks, actions, old_log_probs, gain, returns = (each[rows] for each in samples)
            policy, values = agent.policy_and_values(planes, masks)
            gain = (gain - gain.mean()) / (gain.std() + 1e-8)
            ratio = (policy.log_prob(actions) - old_log_probs).exp()
            objective = torch.min(ratio * gain, ratio.clamp(1 - CLIP, 1 + CLIP) * gain)
            loss = 0.5 * (values - returns) ** 2 - objective - ENTROPY * policy.entropy()
            optimizer.zero_grad()
            loss.mean().backward()
            optimizer.step()
        if update % 10 == 9:
            print(f"update {update + 1}: won {(rewards[ended] > 0).float().mean():.0%}")

    result = benchmark(Quinta(size=9), agent, against="random", games=games)
    print(f"score against random: {result.score:.1%}")


if __name__ == "__main__":
    main()
