"""Self-play through PettingZoo: one linear policy takes both sides and learns by REINFORCE.

Each side sees the board as its own, so both can share the weights.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from quintaquark.envs import make_aec_env

SIZE, RATE = 9, 0.005
rng = np.random.default_rng(0)


def features(planes):
    """For each point, the own and the enemy stones in the 3×3 around it."""
    stones = np.pad(planes[:2], ((0, 0), (1, 1), (1, 1)))
    return sliding_window_view(stones, (2, 3, 3)).reshape(SIZE * SIZE, -1)


def play(env, weights):
    """One game. Returns each agent's reward, and the gradient of its moves' log-probability."""
    env.reset()
    rewards, gradients = dict.fromkeys(env.agents, 0.0), dict.fromkeys(env.agents, 0.0)
    for agent in env.agent_iter():
        seen, reward, terminated, truncated, _ = env.last()
        rewards[agent] += reward
        if terminated or truncated:
            env.step(None)
            continue
        inputs = features(seen["observation"])
        odds = np.exp(inputs @ weights[agent]) * seen["action_mask"]
        odds /= odds.sum()
        action = rng.choice(len(odds), p=odds)
        gradients[agent] += inputs[action] - odds @ inputs
        env.step(action)
    return rewards, gradients


def main(games: int = 2000, test_games: int = 100) -> None:
    env, shared = make_aec_env("Quinta-v1", size=SIZE), np.zeros(18)
    for _ in range(games):
        rewards, gradients = play(env, dict.fromkeys(env.possible_agents, shared))
        shared += RATE * sum(rewards[agent] * gradients[agent] for agent in rewards)

    match = {"player_0": np.zeros(18), "player_1": shared}
    wins = [play(env, match)[0]["player_1"] > 0 for _ in range(test_games)]
    print(f"won {np.mean(wins):.0%} against its untrained self, moving second")


if __name__ == "__main__":
    main()
