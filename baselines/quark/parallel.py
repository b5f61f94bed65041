"""A team's arrays as PettingZoo's dicts by agent, for the parallel environment and its policies."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from quintaquark.baselines.spaces import map_arrays
from quintaquark.common.errors import UsageError
from quintaquark.games.encoding import FLAT, Encoding, Observation
from quintaquark.games.quark.rules import FACINGS, SLOTS
from quintaquark.games.rules import Bools, Int8s, Int64s

#: By slot.
AGENTS = tuple(f"piece_{slot}" for slot in range(SLOTS))
SLOT_OF = {agent: slot for slot, agent in enumerate(AGENTS)}
#: The arrays that have a row for each slot, and what an agent's own row of them is called.
_OWN_KEYS = {"views": "view", "pieces": "piece", "action_mask": "action_mask"}


def is_alive(masks: Int8s) -> Bools:
    """For each slot of one team or of a batch. A dead slot has only its first action."""
    alive: Bools = masks.reshape(*masks.shape[:-1], SLOTS, FACINGS)[..., 1] != 0
    return alive


def living_agents(mask: Int8s) -> list[str]:
    return [AGENTS[slot] for slot in np.flatnonzero(is_alive(mask))]


def own_part(observation: Observation, *index: Any) -> Observation:
    """What pieces see of one team's observation, by `slot`, or of a batch's, by `teams, slots`."""
    if not isinstance(observation, dict):
        return observation.reshape(*observation.shape[:-1], SLOTS, -1)[index]
    parts = {own: observation[key][index] for key, own in _OWN_KEYS.items() if key in observation}
    if FLAT in observation:
        return parts | {FLAT: own_part(observation[FLAT], *index)}
    return parts | {"turns_left": observation["turns_left"][index[:-1]].copy()}


def by_agent(observation: Observation, agents: Iterable[str]) -> dict[str, Observation]:
    """Each agent's part of one team's observation."""
    return {agent: own_part(observation, SLOT_OF[agent]) for agent in agents}


def piece_encoding(team: Encoding) -> Encoding:
    """The spaces of one agent."""
    return replace(team, action_shape=(), highs=own_part(team.highs, 0), is_team=False)


def team_action(actions: Mapping[str, Any], agents: Iterable[str]) -> Int64s:
    """Check the living agents' actions and put them in their slots. The dead's are ignored."""
    if not isinstance(actions, Mapping):
        raise UsageError(f"the actions must be a dict by agent, not {type(actions).__name__}")
    for agent in actions.keys() - SLOT_OF.keys():
        raise UsageError(f"there is no agent {agent!r}: they are named as in {AGENTS[0]!r}")
    row = np.zeros(SLOTS, np.int64)
    for agent in agents:
        if agent not in actions:
            raise UsageError(f"{agent} is alive but has no action: give one for each living agent")
        facing = np.asarray(actions[agent])
        if facing.size != 1 or facing.dtype.kind not in "iu" or not 0 <= facing.item() < FACINGS:
            raise UsageError(f"{agent}'s action must be 0, 1, 2 or 3, not {actions[agent]!r}")
        row[SLOT_OF[agent]] = facing.item()
    return row


def batched(policy: Callable[[Any], Any]) -> Callable[[Observation, Any], Int64s]:
    """A policy of the parallel environment as a function of a batch of teams' observations."""

    def agent(observations: Observation, masks: Any) -> Int64s:
        rows = []
        for game in range(len(masks)):
            team, agents = map_arrays(itemgetter(game), observations), living_agents(masks[game])
            rows.append(team_action(policy(by_agent(team, agents)), agents))
        return np.stack(rows)

    agent.__name__ = getattr(policy, "__name__", type(policy).__name__)
    return agent
