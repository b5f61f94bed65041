"""Quark's team as a PettingZoo parallel environment, with an agent for each piece."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, Space
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from quintaquark.baselines import spaces
from quintaquark.baselines.quark.parallel import (
    AGENTS,
    SLOT_OF,
    by_agent,
    living_agents,
    piece_encoding,
    team_action,
)
from quintaquark.common.errors import UsageError, one_of
from quintaquark.envs.engine import EngineAdapter, ResetNeededError
from quintaquark.envs.options import ENV_SPECS
from quintaquark.envs.single import QuarkTeamEnv
from quintaquark.games import Game, Quark
from quintaquark.games.encoding import Observation
from quintaquark.games.quark.encoding import FOE_STRENGTH, OWN_STRENGTH
from quintaquark.games.quark.rules import FACINGS, SLOTS

ByAgent = dict[str, Any]


class QuarkParallelEnv(EngineAdapter, ParallelEnv):  # type: ignore[misc]
    """One step is a turn of all the pieces and the opponent's reply. See `make_parallel_env`."""

    def __init__(self, id: str, reward: str, **options: Any) -> None:
        one_of("the environment", id, [name for name, spec in ENV_SPECS.items() if spec.is_team])
        one_of("reward", reward, ("outcome", "material", "piece"))
        self._pays_pieces = reward == "piece"
        #: The `QuarkTeamEnv` underneath, which has `game`, `side` and `set_opponent`.
        self.team = team = QuarkTeamEnv(
            reward="material" if self._pays_pieces else reward, **ENV_SPECS[id].defaults | options
        )
        team.metadata.update(name=id, is_parallelizable=True)
        self.metadata, self._engine = team.metadata, team._engine
        self._seat = options.get("seat", "random")
        self.possible_agents = list(AGENTS[: self._slots_used(team.game, (0, 1))])
        self.agents: list[str] = []

        piece, with_mask = piece_encoding(self._engine.encoding), self._engine.options.observes_mask
        self.observation_spaces = {
            agent: spaces.observation_space(piece, with_mask) for agent in self.possible_agents
        }
        self.action_spaces = {agent: Discrete(FACINGS) for agent in self.possible_agents}
        self.state_space = Box(0, _state(team.game.get_encoding().highs), dtype=np.int16)

    def _slots_used(self, game: Game, drawn_sides: tuple[int, ...]) -> int:
        """How many slots it takes to hold the living pieces of each side that the team may get."""
        sides = {"first": (0,), "second": (1,)}.get(self._seat, drawn_sides)
        return int(np.nonzero(game.states["strength"][0, sides])[1].max(initial=0)) + 1

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        if isinstance(position := (options or {}).get("game"), Quark):
            slots = self._slots_used(position, (position.mover,))
            if slots > len(self.possible_agents):
                raise UsageError(
                    f"the position needs {slots} agents, and the environment has "
                    f"{len(self.possible_agents)}: make it with a layout that has as many pieces"
                )
        observation, info = self.team.reset(seed=seed, options=options)
        # SuperSuit needs all agents at the start. One without a piece terminates at the first step.
        everyone = self._engine.options.flat
        self.agents = [*self.possible_agents] if everyone else living_agents(info["action_mask"])
        return by_agent(observation, self.agents), _infos(info, self.agents)

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not (agents := self.agents):
            if self._engine.seats["steps"][0] and actions == {}:
                return {}, {}, {}, {}, {}  # only so does SuperSuit's `black_death` see the end
            raise ResetNeededError("no episode is under way: call reset() before step()")
        observation, reward, ended, cut_off, info = self.team.step(team_action(actions, agents))
        living, infos = living_agents(info["action_mask"]), _infos(info, agents)
        self.agents = [] if ended or cut_off else [one for one in agents if one in living]
        return (
            by_agent(observation, agents),
            {one: infos[one]["piece_reward"] if self._pays_pieces else reward for one in agents},
            {one: ended or one not in living for one in agents},
            {one: cut_off and one in living for one in agents},
            infos,
        )

    def state(self) -> NDArray[np.int16]:
        """The whole board from the team's side: its strengths, the opponent's, the turns left."""
        return _state(self.team.game.observe(self.team.side)[0])

    def render(self) -> Any:
        return self.team.render()


def _state(observation: Observation) -> NDArray[np.int16]:
    """From an observation of `Quark-v1`."""
    own, foe = observation["planes"][[OWN_STRENGTH, FOE_STRENGTH]]
    return np.array([own, foe, np.full(own.shape, observation["turns_left"])], np.int16)


def _infos(info: dict[str, Any], agents: list[str]) -> ByAgent:
    """The team's info for each agent, with only its own row of the arrays."""
    masks, rewards = info.pop("action_mask").reshape(SLOTS, -1), info.pop("piece_rewards").tolist()
    return {
        agent: {"action_mask": masks[SLOT_OF[agent]], "piece_reward": rewards[SLOT_OF[agent]]}
        | info
        for agent in agents
    }
