"""A player's episodes in an environment, as arrays for offline learning."""

from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.builtin import NO_TACTIC, tactic_names
from quintaquark.baselines.entrant import Entrant
from quintaquark.envs.opponents import require_no_fault
from quintaquark.envs.vector import GameVectorEnv
from quintaquark.games.chance import draws
from quintaquark.games.rules import Bools, Int64s

_RESET_DRAW = -2  # the counters from 0 up belong to the plies


class Episode(NamedTuple):
    """Observations and infos have one row more than the steps: the first is `reset`'s."""

    seed: int
    observations: Any
    actions: Any
    rewards: Any
    terminations: Any
    truncations: Any
    infos: dict[str, Any]


class _Actor:
    """A player's moves as an environment's actions. One move may take several steps."""

    def __init__(self, entrant: Entrant, env: GameVectorEnv, seeds: Int64s) -> None:
        self._entrant, self._games, self._seeds = entrant, env.games, seeds
        self._codes, self._asked_at = np.zeros(len(seeds), np.int64), np.full(len(seeds), -1)
        self._tactics = np.full(len(seeds), NO_TACTIC)
        entrant.begin(np.arange(len(seeds)), draws(seeds, _RESET_DRAW))

    def act(self, playing: Bools) -> tuple[Int64s, Any]:
        """The actions, and the tactics behind them."""
        games, plies = self._games, self._games.plies
        slots = np.flatnonzero(playing & (plies != self._asked_at))
        if len(slots):
            replies = self._entrant.reply(games, slots, draws(self._seeds[slots], plies[slots]))
            require_no_fault(self._entrant, replies)
            self._codes[slots], self._tactics[slots] = replies.codes, replies.tactics
            self._asked_at[slots] = plies[slots]
        view = games._view
        actions = games._encode(view.form, self._codes).reshape(len(games), *view.action_shape)
        return actions, tactic_names(games[0].name)[self._tactics]


def play_episodes(env: GameVectorEnv, entrant: Entrant, seeds: Int64s) -> list[Episode]:
    """One episode for each seed, of which there is one for each environment."""
    observations, infos = env.reset(seed=seeds.tolist())
    actor, playing = _Actor(entrant, env, draws(seeds, -1)), np.ones(len(seeds), np.bool_)
    lengths = np.zeros(len(seeds), np.int64)
    seen, steps = [(observations, infos)], []
    while playing.any():
        actions, tactics = actor.act(playing)
        observations, rewards, terminated, truncated, infos = env.step(actions)
        seen.append((observations, infos))
        steps.append((actions, rewards, terminated, truncated, tactics))
        lengths += playing
        playing &= ~(terminated | truncated)
    return [
        _episode(int(seed), slot, seen[: length + 1], steps[:length])
        for slot, (seed, length) in enumerate(zip(seeds, lengths, strict=True))
    ]


def _episode(seed: int, slot: int, seen: list[Any], steps: list[Any]) -> Episode:
    observations, infos = zip(*seen, strict=True)
    actions, rewards, terminations, truncations, tactics = (
        _rows(column, slot) for column in zip(*steps, strict=True)
    )
    labels = {
        "action_mask": _rows([info["action_mask"] for info in infos], slot),
        "tactic": [info["tactic"][slot] or "" for info in infos],
        "player_tactic": [tactic or "" for tactic in [*tactics, None]],
        "ending": [""] * len(steps) + [infos[-1]["ending"][slot]],
    }
    observed = _rows(observations, slot)
    return Episode(seed, observed, actions, rewards, terminations, truncations, labels)


def _rows(batches: Any, slot: int) -> Any:
    if isinstance(batches[0], dict):
        return {key: _rows([batch[key] for batch in batches], slot) for key in batches[0]}
    return np.array([batch[slot] for batch in batches], batches[0].dtype)
