"""What `speed.py` times. Each builder prepares its moves and returns the timed function."""

import contextlib
import tempfile
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from quintaquark.baselines import load_player
from quintaquark.envs import make_sb3_env

#: Plays its prepared moves, and returns how many steps that was.
Run = Callable[[], int]
SEED = 0


def _random_actions(space: Any, masks: Any, chance: np.random.Generator) -> Any:
    masks = np.reshape(masks, (len(masks), *space.shape, -1))
    return (chance.random(masks.shape, np.float32) + masks).argmax(-1)


def open_spiel(steps: int) -> Run:
    import pyspiel
    from open_spiel.python.observation import make_observation

    game, chance = pyspiel.load_game("gomoku", {"size": 19}), np.random.default_rng(SEED)
    # Its fastest way to an observation: `observation_tensor` builds a list, at a third of the rate.
    observer = make_observation(game)
    games: list[list[list[int]]] = []
    while sum(map(len, games)) < steps:
        state, points = game.new_initial_state(), iter(chance.permutation(19 * 19).tolist())
        while not state.is_terminal():
            state.apply_action(next(points))
        moves = state.history()
        games.append([moves[ply : ply + 2] for ply in range(0, len(moves), 2)])

    def run() -> int:
        for turns in games:
            state = game.new_initial_state()
            for turn in turns:
                for move in turn:
                    state.apply_action(move)
                observer.set_from(state, 0)
                observer.tensor.copy()
                state.legal_actions_mask(0)
        return sum(map(len, games))

    return run


def vector(id: str, count: int, threads: int, steps: int, agent: str = "advanced") -> Run:
    env: Any = gymnasium.make_vec(id, count, threads=threads)
    chance, player = np.random.default_rng(SEED), load_player(agent, env.games[0])
    env.reset(seed=SEED)
    actions, restarts = [], 0
    for _ in range(steps):
        restarts += env.games.over.sum()
        moves = player.act_batch(env.games, chance.integers(2**62, size=count))
        actions.append(env.games.actions_for(moves))
        env.step(actions[-1])

    def run() -> int:
        env.reset(seed=SEED)
        for action in actions:
            env.step(action)
        # A call that only resets an environment costs time, but is no agent step.
        return count * steps - int(restarts)

    return run


def single(id: str, steps: int) -> Run:
    env, chance = gymnasium.make(id), np.random.default_rng(SEED)
    info, actions = env.reset(seed=SEED)[1], []
    for _ in range(steps):
        mask = info.get("action_mask", np.ones(2))
        actions.append(int(_random_actions(env.action_space, [mask], chance)[0]))
        *_, terminated, truncated, info = env.step(actions[-1])
        if terminated or truncated:
            info = env.reset()[1]

    def run() -> int:
        env.reset(seed=SEED)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return run


def sb3(id: str, count: int, steps: int, native: bool) -> Run:
    from stable_baselines3.common.vec_env import DummyVecEnv

    env = make_sb3_env(id, count) if native else DummyVecEnv([lambda: gymnasium.make(id)] * count)
    chance, actions = np.random.default_rng(SEED), []
    env.seed(SEED)
    env.reset()
    for _ in range(steps):
        actions.append(_random_actions(env.action_space, env.env_method("action_masks"), chance))
        env.step(actions[-1])

    def run() -> int:
        env.seed(SEED)
        env.reset()
        for action in actions:
            env.step(action)
        return count * steps

    return run


def fill_only(id: str, count: int, steps: int) -> Run:
    """The limit: allocate and fill one step's observations and masks, and do nothing else."""
    observation, info = gymnasium.make_vec(id, count).reset(seed=SEED)
    arrays = [
        *(observation.values() if isinstance(observation, dict) else [observation]),
        info["action_mask"],
    ]

    def run() -> int:
        for _ in range(steps):
            _ = [np.ones_like(array) for array in arrays]
        return count * steps

    return run


def pgx_hex(count: int, plies: int) -> Run:
    import jax
    import pgx

    env, chance = pgx.make("hex"), np.random.default_rng(SEED)
    step = jax.jit(jax.vmap(env.step))
    start = state = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.PRNGKey(SEED), count))
    space, actions = gymnasium.spaces.Discrete(env.num_actions), []
    for _ in range(plies):
        masks = np.asarray(state.legal_action_mask)
        actions.append(jax.numpy.asarray(_random_actions(space, masks, chance)))
        state = step(state, actions[-1])

    def run() -> int:
        state = start
        for action in actions:
            state = jax.block_until_ready(step(state, action))
        return count * plies // 2

    return run


def envpool_hex(count: int, plies: int) -> Run:
    import envpool

    env, chance = envpool.make_gymnasium("Hex-v1", num_envs=count), np.random.default_rng(SEED)
    info, actions = env.reset()[1], []
    for _ in range(plies):
        actions.append(_random_actions(env.action_space, info["legal_action_mask"], chance))
        info = env.step(actions[-1])[-1]

    def run() -> int:
        env.reset()
        for action in actions:
            env.step(action)
        return count * plies // 2

    return run


def pufferlib_connect_four(count: int, steps: int) -> Run:
    # Importing it leaves a link in the current folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        from pufferlib.ocean.connect4.connect4 import Connect4

    env = Connect4(count, seed=SEED)
    actions = np.random.default_rng(SEED).integers(env.single_action_space.n, size=(steps, count))

    def run() -> int:
        env.reset(SEED)
        restarts = 0
        for action in actions:
            restarts += np.count_nonzero(env.terminals)
            env.step(action)
        return count * steps - restarts

    return run
