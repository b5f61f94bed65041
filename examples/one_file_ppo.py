"""Self-play PPO in one file, in plain torch on a `Batch`: one CNN plays both sides of 9×9."""

import torch
from torch import nn

from quintaquark.arena import benchmark
from quintaquark.games import Batch, Quinta

GAMES, HORIZON, MINIBATCH, OPENING = 64, 16, 256, 6
GAMMA, LAMBDA, CLIP, ENTROPY = 0.98, 0.8, 0.2, 0.02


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


def main(updates: int = 200, games: int = 400) -> None:
    torch.manual_seed(0)
    agent, batch = Agent(), Batch(Quinta(size=9), GAMES)
    optimizer = torch.optim.Adam(agent.parameters(), 3e-3)
    batch.reset(opening_plies=OPENING, seed=0)

    for update in range(updates):
        rollout = []
        with torch.no_grad():
            for step in range(HORIZON + 1):
                # Each game is seen from its mover's side, and pays that side.
                seen = tuple(map(torch.as_tensor, batch.observe()))
                policy, values = agent.policy_and_values(*seen)
                if step < HORIZON:
                    actions = policy.sample()
                    rewards, ended = batch.step(actions.numpy())
                    batch.reset(ended, opening_plies=OPENING, seed=1 + update * HORIZON + step)
                    results = torch.as_tensor(rewards), torch.as_tensor(ended)
                    rollout.append((*seen, actions, policy.log_prob(actions), values, *results))
        *inputs, old_values, rewards, ended = map(torch.stack, zip(*rollout, strict=True))

        advantages, later = torch.zeros_like(rewards), 0.0
        for step in reversed(range(HORIZON)):
            # The next position is the other side's, so what it is worth counts against the mover.
            future = GAMMA * (values + LAMBDA * later) * ~ended[step]
            later = advantages[step] = rewards[step] - future - old_values[step]
            values = old_values[step]

        samples = [each.flatten(0, 1) for each in (*inputs, advantages, advantages + old_values)]
        for rows in torch.randperm(GAMES * HORIZON).split(MINIBATCH):
            planes, masks, actions, old_log_probs, gain, returns = (each[rows] for each in samples)
            policy, values = agent.policy_and_values(planes, masks)
            gain = (gain - gain.mean()) / (gain.std() + 1e-8)
            ratio = (policy.log_prob(actions) - old_log_probs).exp()
            objective = torch.min(ratio * gain, ratio.clamp(1 - CLIP, 1 + CLIP) * gain)
            loss = 0.5 * (values - returns) ** 2 - objective - ENTROPY * policy.entropy()
            optimizer.zero_grad()
            loss.mean().backward()
            optimizer.step()
        if update % 20 == 19:
            print(f"update {update + 1}: {ended.numel() / ended.sum():.0f} plies a game")

    result = benchmark(Quinta(size=9), agent, against="random", games=games)
    print(f"score against random: {result.score:.1%}")


if __name__ == "__main__":
    main()
