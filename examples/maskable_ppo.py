"""Stock MaskablePPO, with nothing of ours but the id, and then its benchmark.

A flat MLP is enough to beat a random player on a small board. To beat the classic AI, see
docs/training.md.
"""

from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

from quintaquark.arena import benchmark
from quintaquark.games import Quinta


def main(steps: int = 100_000, games: int = 400) -> None:
    envs = make_vec_env("Quinta-v1", n_envs=8, env_kwargs={"size": 9, "opponent": "random"})
    model = MaskablePPO("MlpPolicy", envs, n_steps=64, batch_size=256, n_epochs=4, seed=0)
    model.learn(steps)
    model.save("maskable_ppo.zip")

    # The live model would do too. Loading a .zip runs the code in it, so use only those you trust.
    result = benchmark(Quinta(size=9), "maskable_ppo.zip", against="random", games=games)
    print(f"score against random: {result.score:.1%}")


if __name__ == "__main__":
    main()
