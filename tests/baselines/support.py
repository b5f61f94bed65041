"""Let an agent play in its own environment, and hold a player to the moves that it made there."""

import copy

import gymnasium
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv

from quintaquark.baselines.entrant import Entrant
from quintaquark.games import Batch

#: By action encoding: a small environment.
ENVS = {
    "point": ("Quinta-v0", {"size": 7}),
    "rotate": ("Quark-v0", {"max_turns": 5}),
    "face": ("Quark-v0", {"max_turns": 5, "actions": "face"}),
    "grid": ("QuarkGrid-v0", {"max_turns": 5}),
    "sequential": ("QuarkSequential-v0", {"max_turns": 4, "layout": "random", "pieces": 3}),
    "team": ("QuarkTeam-v0", {"max_turns": 5}),
}


def game_name(encoding):
    return "quinta" if encoding == "point" else "quark"


def make_env(encoding, **options):
    env_id, usual = ENVS[encoding]
    return gymnasium.make(env_id, **{"opponent": "random", **usual, **options})


def make_envs(encoding, wrap=lambda env: env, count=1, **options):
    return DummyVecEnv([lambda: wrap(make_env(encoding, **options))] * count)


def floats(observations):
    if isinstance(observations, dict):
        return {key: floats(part) for key, part in observations.items()}
    return torch.tensor(observations).float()


def greedy(module):
    """The module as a function, the way a user would play it in an environment."""
    module = copy.deepcopy(module).eval()

    def agent(observations, masks, starts=None):
        logits = module(floats(observations))[0].detach().numpy()
        return np.where(masks.reshape(logits.shape), logits, -np.inf).argmax(-1)

    return agent


def predictor(model):
    """A model's own `predict`, as `own_episodes` calls it."""
    state = None

    def predict(observations, masks, starts):
        nonlocal state
        extra = {"action_masks": masks} if isinstance(model, MaskablePPO) else {}
        actions, state = model.predict(
            observations, state, np.array([starts]), deterministic=True, **extra
        )
        return actions

    return predict


def own_episodes(predict, encoding, build=make_envs, **options):
    """For each seat, the agent's positions and the code of its move in each.

    `build(encoding, **options)` gives a `VecEnv` of one. Where an agent without masks would
    move illegally, another move is made for it, and its code is None.
    """
    episodes = []
    for seat, opening_plies in (("first", 0), ("second", 0), ("first", 2)):
        envs = build(encoding, seat=seat, opening_plies=opening_plies, **options)
        envs.seed(len(episodes))
        observations, done, steps, turns = envs.reset(), False, 0, []
        game, shadow = envs.get_attr("game")[0], None
        while not done:
            if shadow is None:
                position = game.copy()
                shadow = Batch(position, 1, encoding=encoding)
            masks = np.array(envs.env_method("action_masks"))
            actions = np.array(predict(observations, masks, steps == 0))
            if illegal := encoding == "point" and not masks[0, actions[0]]:
                actions[0] = masks[0].argmax()
            shadow.step(actions)
            if shadow.plies[0] > position.plies:
                turns.append((position, None if illegal else shadow[0].codes[-1]))
                shadow = None
            observations, _, (done,), _ = envs.step(actions)
            steps += 1
        episodes.append(turns)
    return episodes


def assert_same_moves(player, episodes):
    """Game by game through `act`, and then all at once as a match asks."""
    compared = [code for turns in episodes for _, code in turns if code is not None]
    assert len(set(compared)) >= 3, "the agent's moves show too little"
    for turns in episodes:
        player.reset(1)
        for position, code in turns:
            move = player.act(position.copy())
            assert code in (None, position.move_code(move))

    games = Batch(episodes[0][0][0].at(0), len(episodes))
    entrant = Entrant(player, games[0])
    entrant.begin(np.arange(len(games)), np.arange(len(games)))
    for turn in range(max(map(len, episodes))):
        slots = np.flatnonzero([turn < len(turns) for turns in episodes])
        for slot in slots:
            games[slot] = episodes[slot][turn][0]
        decision = entrant.reply(games, slots, slots).checked()
        for slot, code in zip(slots, decision.codes, strict=True):
            assert episodes[slot][turn][1] in (None, code)
