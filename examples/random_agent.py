"""A random agent that obeys the masks. The same loop plays every id."""

import gymnasium


def main(episodes: int = 3) -> None:
    for id in ("Quinta-v1", "Quark-v1", "QuarkGrid-v1", "QuarkSequential-v1", "QuarkTeam-v1"):
        env = gymnasium.make(f"quintaquark:{id}", opponent="random", reward="material")
        env.action_space.seed(0)
        for episode in range(episodes):
            _, info = env.reset(seed=episode)
            total, over = 0.0, False
            while not over:
                action = env.action_space.sample(info["action_mask"])
                _, reward, terminated, truncated, info = env.step(action)
                total += reward
                over = terminated or truncated
            print(f"{id}: return {total:+.2f}, ending {info['ending']}")
        env.close()


if __name__ == "__main__":
    main()
