"""What the tests of the environments share."""

from pathlib import Path

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from quintaquark.envs.options import ENV_SPECS
from quintaquark.games import make_game

IDS = ["Quinta-v0", "Quark-v0", "QuarkGrid-v0", "QuarkSequential-v0", "QuarkTeam-v0"]
#: Options under which episodes are short.
SHORT = {
    "Quinta-v0": {"size": 9},
    "Quark-v0": {"layout": "skirmish", "max_turns": 5},
    "QuarkGrid-v0": {"layout": "skirmish", "max_turns": 4, "at_limit": "adjudicate"},
    "QuarkSequential-v0": {"layout": "hunt", "max_turns": 3},
    "QuarkTeam-v0": {"layout": "skirmish", "max_turns": 5, "radius": 2},
}
CHECKPOINTS = Path(__file__).parents[1] / "data" / "checkpoints"
#: Players that the kernels cannot run, without and with a batched form.
UNBATCHED, BATCHED = f"{__name__}:Drifter", f"{__name__}:BatchDrifter"
TENSORS_ONLY = {"mask": "observation", "info": "numeric"}
MATRIX = [
    *((id, {}) for id in IDS),
    ("Quinta-v0", {"size": 7, "opponent": "random", "seat": "first", "reward": "material"}),
    ("Quinta-v0", {"size": 25, "tournament_rule": True, "seat": "second", "opening_plies": 1}),
    ("Quinta-v0", {"opponent": {"novice": 2, "advanced,epsilon=0.3": 1, UNBATCHED: 1}}),
    ("Quinta-v0", {"opponent": f"{CHECKPOINTS / 'quinta'},temperature=1", "opening_plies": 2}),
    ("Quinta-v0", {"size": 9, "openings": "even", **TENSORS_ONLY}),
    ("Quark-v0", {"layout": "random", "pieces": 6, "max_turns": 5, **TENSORS_ONLY}),
    ("Quark-v0", {"actions": "face", "reward": "material", "opening_plies": 3, "max_turns": 9}),
    ("Quark-v0", {"layout": "hunt", "seat": "second", "max_turns": 4, "opponent": "random"}),
    ("QuarkGrid-v0", {**SHORT["QuarkGrid-v0"], "opponent": BATCHED, "mover": 1}),
    ("QuarkSequential-v0", {**SHORT["QuarkSequential-v0"], "reward": "material"}),
    ("QuarkTeam-v0", {**SHORT["QuarkTeam-v0"], "opponent": BATCHED, **TENSORS_ONLY}),
]


def short_game(id):
    """The game of an id's short episodes."""
    options = {key: value for key, value in SHORT[id].items() if key != "radius"}
    return make_game(ENV_SPECS[id].game, **options)


every_id = pytest.mark.parametrize("id", IDS)
matrix = pytest.mark.parametrize(
    ("id", "options"), MATRIX, ids=lambda case: case if case in IDS else "+".join(case)
)


def random_move(game, rng):
    mask = game.legal_mask()
    return (rng.random(mask.shape) * mask).argmax(axis=-1)


class Drifter:
    """Its moves depend on all its moves since `reset`, so it shows any mix-up of games."""

    def __init__(self, game=None, seed=0):
        self.reset(seed)

    def reset(self, seed=None):
        self.rng = np.random.default_rng(seed)

    def act(self, game):
        return random_move(game, self.rng)


class BatchDrifter(Drifter):
    calls = 0

    def act_batch(self, games, seeds):
        self.calls += 1
        rngs = map(np.random.default_rng, seeds)
        return [random_move(game, rng) for game, rng in zip(games, rngs, strict=True)]


def legal_actions(space, masks, rng):
    """A random legal action of a single `space` for one mask, or for each of a batch."""
    masks = np.reshape(masks, (*np.shape(masks)[:-1], *space.shape, -1))
    return (rng.random(masks.shape) * masks).argmax(axis=-1)


def rollout(env, steps, seed=0):
    """All that a single environment returns under legal actions, across episodes."""
    rng, results = np.random.default_rng(seed), []
    for _ in range(steps):
        masks = env.get_wrapper_attr("action_masks")()
        results.append(env.step(legal_actions(env.action_space, masks, rng)))
        if any(results[-1][2:4]):
            results.append(env.reset())
    return results


def vector_rollout(envs, steps):
    """All that `envs` returns under actions that are mostly legal, among them an ending."""
    rng, endings, results = np.random.default_rng(0), 0, []
    for _ in range(steps):
        masks = np.array(envs.unwrapped.call("action_masks")) | (rng.random() < 0.1)
        results.append(envs.step(legal_actions(envs.single_action_space, masks, rng)))
        ended = results[-1][2] | results[-1][3]
        endings += ended.sum()
        if ended.any() and envs.metadata["autoreset_mode"] == AutoresetMode.DISABLED:
            results.append(envs.reset(options={"reset_mask": ended}))
    assert endings
    return results


def finish(env, choose):
    """The results of the steps that `choose()` takes, to the end of the episode."""
    results = [env.step(choose())]
    while not any(results[-1][2:4]):
        results.append(env.step(choose()))
    return results


def plain(value):
    """`value` with its arrays spelled out, so that `==` compares types and shapes too."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, value.tobytes()
    return type(value), value


def row_of(observations, slot):
    if isinstance(observations, dict):
        return {key: array[slot] for key, array in observations.items()}
    return observations[slot]
