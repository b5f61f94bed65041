"""A Stable-Baselines3 model as an agent: its ratings of the actions, and the view that it needs."""

import contextlib
import inspect
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from sb3_contrib.ars.policies import ARSPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize
from torch import Tensor

from quintaquark.baselines import spaces
from quintaquark.baselines.agents.modules import other_size, ratings
from quintaquark.baselines.agents.player import Agent, Episode, Given, View
from quintaquark.baselines.agents.sb3.live_wrappers import CopiedWrappers
from quintaquark.baselines.agents.sb3.loading import Model
from quintaquark.baselines.agents.sb3.observations import CLOCK, fitted_view, resized_view
from quintaquark.baselines.agents.sb3.vec_normalize import statistics_for
from quintaquark.baselines.agents.wrappers import Statistics
from quintaquark.baselines.checkpoints import Tensors
from quintaquark.baselines.faults import FAULTS, describe, is_machine_fault, refusing
from quintaquark.baselines.networks import evaluating, raw_weights
from quintaquark.baselines.policy_player import Ratings
from quintaquark.baselines.spaces import by_key
from quintaquark.games import Game, Quark, Quinta, UsageError
from quintaquark.games.encoding import Encoding, Observation
from quintaquark.games.quark.encoding import TEAM_RADII
from quintaquark.games.rules import Int8s

logger = logging.getLogger("quintaquark")


class Sb3Agent(Agent):
    """Plays as the model's own deterministic `predict` would, but never illegally."""

    def __init__(self, model: Model, envs: VecEnv | None = None) -> None:
        """`envs` is a live model's environment, whose wrappers and statistics are the defaults."""
        self.model, self.name, self.policy = model, model.name, model.policy
        self.recurrent = isinstance(self.policy, RecurrentActorCriticPolicy)
        self.has_policy = hasattr(self.policy, "get_distribution")
        self.encoding = getattr(self.policy.action_space, "encoding", None)
        normalizer = envs and unwrap_vec_normalize(envs)
        self._statistics = Statistics.of(normalizer) if normalizer else None
        self._wrap, self._uncopied = None, None
        try:
            self._wrap = CopiedWrappers.of(envs)
        except FAULTS as fault:
            self._uncopied = describe(fault)

    @classmethod
    def of(cls, live: Any) -> Self:
        """From a live model, or from its policy alone."""
        if isinstance(live, BasePolicy):
            return cls(Model.of(type(live).__name__, live, {}))
        return cls(Model.of(type(live).__name__, live.policy, vars(live)), live.get_env())

    def weights(self) -> Tensors:
        return raw_weights(self.policy)

    def rate(
        self,
        observation: Observation,
        masks: Int8s,
        encoding: Encoding,
        episodes: Sequence[Episode],
    ) -> Ratings:
        policy, parts = self.policy, by_key(observation)
        with evaluating(policy):
            tensors = policy.obs_to_tensor(parts.get("", parts))[0]
            values: Tensor | None
            if self.recurrent:
                logits, values = self._recur(tensors, episodes)
            elif self.has_policy:
                takes_masks = (
                    "action_masks" in inspect.signature(policy.get_distribution).parameters
                )
                distribution = policy.get_distribution(tensors, *[masks] * takes_masks)
                logits, values = _logits(distribution), policy.predict_values(tensors)
            else:
                logits, values = self._rank(tensors)
        return ratings(logits, values, masks, encoding)

    def _rank(self, tensors: Any) -> tuple[Tensor, Tensor | None]:
        """For the algorithms that have no distribution over actions."""
        policy = self.policy
        if isinstance(policy, ARSPolicy):
            return policy.action_net(
                policy.extract_features(tensors, policy.features_extractor)
            ), None
        if hasattr(policy, "quantile_net"):
            q_values = policy.quantile_net(tensors).mean(1)
        else:
            q_values = policy.q_net(tensors)
        return q_values, q_values.amax(1)

    def _recur(self, tensors: Any, episodes: Sequence[Episode]) -> tuple[Tensor, Tensor]:
        """One step of the LSTMs. An episode's state is the actor's two tensors and the critic's."""
        policy = self.policy
        blank = torch.zeros(4, *policy.lstm_hidden_state_shape, device=policy.device)
        before = torch.cat([blank if one.state is None else one.state for one in episodes], 2)
        states = RNNStates(tuple(before[:2]), tuple(before[2:]))
        starts = torch.zeros(len(episodes), device=policy.device)
        logits = _logits(policy.get_distribution(tensors, states.pi, starts)[0])
        _, values, _, states = policy(tensors, states, starts, deterministic=True)
        after = torch.stack([*states.pi, *states.vf]).split(1, 2)
        for episode, state in zip(episodes, after, strict=True):
            episode.state = state
        return logits, values

    def starts(self, game: str) -> Iterator[Game]:
        yield self._own_game(game)[0]

    def _own_game(self, name: str) -> tuple[Game, list[str]]:
        """The game that it was trained on as far as its spaces tell, and the encodings that fit."""
        space = self.policy.action_space
        start: Game | None = None
        if isinstance(space, Discrete) and space.n > 4:
            with contextlib.suppress(UsageError):
                start = Quinta(math.isqrt(int(space.n)))
        else:
            clock = by_key(self.policy.observation_space).get(CLOCK)
            is_plain = isinstance(clock, Box) and clock.dtype == np.int16
            start = Quark(max_turns=int(clock.high.max())) if clock and is_plain else Quark()
        known: Sequence[str] = spaces.AGENT_GAMES[start.name].encodings if start else ()
        # A team's actions have the shape of others, but its models always state their encoding.
        team = [one for one in TEAM_RADII if one == self.encoding]
        known = team or [one for one in known if one != "team"]
        encodings = [
            one for one in known if start and spaces.action_space(start.get_encoding(one)) == space
        ]
        if not start or not encodings:
            raise UsageError(f"{self.name} was not trained for {name}: its actions are {space}")
        if start.name != name:
            raise UsageError(f"{self.name} was trained for {start.name}, not for {name}")
        return start, encodings

    def views(self, game: Game, given: Given) -> Iterator[View]:
        own, encodings = self._own_game(game.name)
        view = View(self, self._encoding_among(encodings, given), wrap=given.wrap or self._wrap)
        if given.wrap is None and self._uncopied:
            raise UsageError(
                f"the wrappers of {self.name}'s environment cannot be copied ({self._uncopied}): "
                "give them to as_player as wrap=lambda env: ..."
            )
        same_board = len(own.board) == len(game.board)
        with refusing(f"{self.name} cannot play this game of {game.name}"):
            view, normalised = fitted_view(self.model, view, game if same_board else own)
        if not normalised:
            statistics = self._statistics if given.statistics is None else None
            view = replace(
                view, statistics=statistics or statistics_for(self.model, given.statistics)
            )
        if CLOCK in by_key(self.policy.observation_space) and game.max_plies > own.max_plies:
            logger.warning(
                f"{self.name} was trained with max_turns={own.options['max_turns']}, "
                f"and will see up to {game.options['max_turns']} turns left"
            )
        yield view if same_board else self._resized(view, own, game)

    def _encoding_among(self, fitting: list[str], given: Given) -> str:
        encodings = [encoding for encoding in fitting if encoding in given.encodings]
        if not encodings:
            raise UsageError(
                f"{self.name} cannot play with actions={given.encodings[0]}: "
                f"its actions are those of {' or '.join(fitting)}"
            )
        options = self.model.data["policy_kwargs"] or {}
        stated = (options.get("features_extractor_kwargs") or options).get("actions")
        if stated in encodings:
            return str(stated)
        if len(encodings) > 1:
            logger.warning(
                f"{self.name} does not state its action encoding, and plays as {encodings[0]}: "
                f"if it was trained with actions={encodings[1]}, "
                f"use {self.model.usage('actions', encodings[1])}"
            )
        return encodings[0]

    def _resized(self, view: View, own: Game, game: Game) -> View:
        """The same weights in a policy for another board, if they fit one."""
        try:
            view, space = resized_view(self.model, view, game)
            model = self.model.resized(space, spaces.action_space(game.get_encoding(view.encoding)))
        except FAULTS as fault:
            if is_machine_fault(fault):
                raise
            raise other_size(self.name, len(own.board), len(game.board)) from None
        return replace(view, agent=Sb3Agent(model))


def _logits(distribution: Any) -> Tensor:
    """Logits in the mask's order, whose best is the distribution's `mode` even in near ties."""
    if isinstance(getattr(distribution, "logits", None), Tensor):
        return distribution.logits  # type: ignore[no-any-return]
    parts = getattr(distribution, "distributions", None) or distribution.distribution
    parts = parts if isinstance(parts, list) else [parts]
    # `mode` compares the probabilities, whose rounding ties logits that differ in the last digits.
    chances = torch.cat([part.probs for part in parts], 1).cpu().double()
    logits = torch.cat([part.logits for part in parts], 1).cpu().double()
    return torch.where(chances > 1e-30, chances.log(), logits)
