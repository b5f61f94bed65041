"""What `speed.py` times. Each builder prepares its moves and returns the timed function."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from quintaquark.baselines.entrant import Entrant
from quintaquark.envs import make_sb3_env
from quintaquark.games import Batch

#: Plays its prepared moves, and returns how many steps that was.
Run = Callable[[], int]
SEED = 0
#: Every batch takes so many steps: Quark's turn limit, and about eleven games of Quinta.
STEPS = 200
LARGEST_BATCH = 16_384


def _random_actions(masks: Any, chance: np.random.Generator) -> Any:
    return (chance.random(masks.shape, np.float32) + masks).argmax(-1)


def _advanced_actions(games: Batch, chance: np.random.Generator) -> Any:
    slots, seeds = np.arange(len(games)), chance.integers(2**62, size=len(games))
    codes = Entrant("advanced", games[0]).reply(games, slots, seeds).codes
    return games.encode_actions(games.encoding.id, codes).reshape(-1, *games.encoding.action_shape)


@functools.cache
def _recorded(id: str) -> list[tuple[Any, Any]]:
    """For each step of the largest batch: Advanced's actions, and which games were over."""
    env: Any = gymnasium.make_vec(id, LARGEST_BATCH)
    chance, steps = np.random.default_rng(SEED), []
    env.reset(seed=SEED)
    for _ in range(STEPS):
        steps.append((_advanced_actions(env.games, chance), env.games.over))
        env.step(steps[-1][0])
    return steps


def vector(id: str, count: int, **options: Any) -> Run:
    """A smaller batch has the first of the largest one's games, and a team has Quark's."""
    env, steps = gymnasium.make_vec(id, count, **options), _recorded(id.replace("Team", ""))
    # A call that only resets an environment costs time, but is no agent step.
    played = sum(np.count_nonzero(~over[:count]) for _, over in steps)

    def run() -> int:
        env.reset(seed=SEED)
        for actions, _ in steps:
            env.step(actions[:count])
        return played

    return run


def single(id: str, steps: int) -> Run:
    """Ours is played by Advanced, and any other at random."""
    env: Any = gymnasium.make(id)
    chance, actions = np.random.default_rng(SEED), []
    env.reset(seed=SEED)
    for _ in range(steps):
        game = getattr(env.unwrapped, "game", None)
        action = _advanced_actions(Batch(game, 1), chance)[0] if game else chance.integers(2)
        actions.append(int(action))
        if any(env.step(action)[2:4]):
            env.reset()

    def run() -> int:
        env.reset(seed=SEED)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return run


def sb3(id: str, count: int, native: bool) -> Run:
    from stable_baselines3.common.vec_env import DummyVecEnv

    ours: Any = make_sb3_env(id, count, SEED)
    env = ours if native else DummyVecEnv([lambda: gymnasium.make(id)] * count)
    chance, actions = np.random.default_rng(SEED), []
    ours.reset()
    for _ in range(STEPS):
        actions.append(_advanced_actions(ours.games, chance))
        ours.step(actions[-1])

    def run() -> int:
        env.seed(SEED)
        env.reset()
        for action in actions:
            env.step(action)
        return count * STEPS

    return run


def open_spiel(count: int) -> Run:
    """Random games of gomoku, one after another."""
    import pyspiel
    from open_spiel.python.observation import make_observation

    game, chance = pyspiel.load_game("gomoku", {"size": 19}), np.random.default_rng(SEED)
    # Its fastest way to an observation: `observation_tensor` builds a list, at a third of the rate.
    observer = make_observation(game)
    games: list[list[list[int]]] = []
    for _ in range(count):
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


def pgx_hex(count: int) -> Run:
    """Random games, until half have ended. None is reset, and the steps of all are counted."""
    import jax
    import pgx

    env, chance = pgx.make("hex"), np.random.default_rng(SEED)
    step = jax.jit(jax.vmap(env.step))
    start = state = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.PRNGKey(SEED), count))
    actions = []
    while state.terminated.mean() < 0.5:
        masks = np.asarray(state.legal_action_mask)
        actions.append(jax.numpy.asarray(_random_actions(masks, chance)))
        state = step(state, actions[-1])

    def run() -> int:
        state = start
        for action in actions:
            state = jax.block_until_ready(step(state, action))
        return count * len(actions) // 2

    return run
