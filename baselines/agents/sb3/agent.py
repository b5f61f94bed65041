"""A model as an agent. Its move is what its own `predict` returns."""

import contextlib
import inspect
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from gymnasium.spaces import Discrete
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.base_class import BaseAlgorithm

from quintaquark.baselines import spaces
from quintaquark.baselines.agents.player import Agent, Evaluation, Options, Query, View
from quintaquark.baselines.agents.sb3.live import LiveEnv
from quintaquark.baselines.agents.sb3.loading import Model, load_model, statistics_for
from quintaquark.baselines.agents.sb3.observations import fitted_views, piece_form, resized_view
from quintaquark.baselines.agents.wrappers import Statistics
from quintaquark.baselines.faults import is_machine_fault, refusing
from quintaquark.baselines.layers_torch import Network
from quintaquark.baselines.networks import (
    as_floats,
    evaluating,
    hash_module,
    network_encoding,
    stated_encoding,
)
from quintaquark.baselines.spaces import Floats, certain, masked
from quintaquark.games import Game, Quark, Quinta, UsageError
from quintaquark.games.encoding import Observation
from quintaquark.games.quark.encoding import TEAM_RADII
from quintaquark.games.rules import Int64s

#: `predict` compares probabilities, whose rounding ties logits that are this close.
_TIE = 1e-5


class Sb3Agent(Agent):
    """Logits are read for the overlay, for sampling and to replace an illegal move.

    A policy may choose by other means than its logits, so they count only where they agree with it.
    """

    def __init__(self, model: Model, game: str, live: LiveEnv | None = None) -> None:
        self.model, self.name, self._live = model, model.name, live
        self._keywords = _keywords_taken(model.predictor.predict)
        self.has_policy = hasattr(model.policy, "get_distribution")
        self.default_encoding = network_encoding(model.module)
        #: Our own networks refuse changed observations, and do not read the clock.
        self._is_ours = any(isinstance(part, Network) for part in model.module.modules())
        self._piece_form = None
        if hasattr(model.policy, "observation_space") and hasattr(model.policy, "action_space"):
            self.trained_on, self._forms = self._own_game(game)
            self._piece_form = piece_form(model) if self._forms == ["sequential"] else None
            if self._piece_form:
                self._forms = [self._piece_form]
            self.encoding = self._forms[0] if len(self._forms) == 1 else None

    @classmethod
    def of(cls, source: Any, game: str) -> Self:
        """From the path of a `.zip`, a model, a policy, or any other object with `predict`."""
        if isinstance(source, Path):
            return cls(load_model(source), game)
        model = Model(type(getattr(source, "_orig_mod", source)).__name__, source)
        if not isinstance(source, BaseAlgorithm):
            return cls(model, game)
        envs = source.get_env()
        return cls(model.with_data(vars(source)), game, LiveEnv(envs) if envs else None)

    def weights_hash(self, statistics: Statistics | None) -> str | None:
        own = hash_module(self.model.module, statistics.tensors() if statistics else {})
        return own or self.model.file_hash

    # Asking it.

    def evaluate(self, query: Query) -> Evaluation:
        observation, masks, encoding, episodes, full = query
        states = [episode.state for episode in episodes] or [None] * len(masks)
        arguments = {
            "state": _joined(states),
            "episode_start": np.array([state is None for state in states]),
            "deterministic": True,
            "action_masks": masks != 0,
        }
        with evaluating(self.model.module):
            chosen, state = self._predict(observation, arguments)
            actions = encoding.rows(chosen, len(masks))
            legal = masks.reshape(*actions.shape, -1) != 0
            if encoding.width > 1:  # a slot without a piece has one action, and ignores the others
                actions = np.where(legal.sum(2) == 1, legal.argmax(2), actions)
            logits = values = None
            if full or not _picked(legal, actions).all():
                logits, values = self._read(query, arguments)
        if state is not None:
            self.recurrent = True
            for row, episode in enumerate(episodes):
                episode.state = tuple(part[:, row : row + 1] for part in state)
        if logits is None:
            return certain(actions, encoding.choices), None
        return self._where_agreeing(logits.reshape(legal.shape), legal, actions), values

    def _predict(self, observation: Observation, arguments: dict[str, Any]) -> Any:
        try:
            taken = {name: arguments[name] for name in self._keywords}
            return self.model.predictor.predict(observation, **taken)
        except TypeError as error:
            # One with `**kwargs` may pass them on to one that takes no masks.
            if not self.takes_masks or "'action_masks'" not in str(error):
                raise
        self._keywords.remove("action_masks")
        return self._predict(observation, arguments)

    @property
    def takes_masks(self) -> bool:  # type: ignore[override]
        return "action_masks" in self._keywords

    def _where_agreeing(self, raw: Floats, legal: Any, actions: Int64s) -> Floats:
        """The masked logits in each game where `actions` are their best, and else the actions."""
        logits, is_legal = masked(raw, legal, legal.shape[2]), _picked(legal, actions)
        among = np.where(is_legal[..., None], logits, raw)
        agrees = (_picked(among, actions) >= among.max(2) - _TIE).all(1)
        self.has_logits &= bool(agrees.all())
        sure = certain(actions, legal.shape[2])
        # A legal action of its own wins a tie.
        above_all = np.nextafter(logits.max(2, keepdims=True), np.inf)
        logits = np.where(legal & (sure == 0), above_all, logits)
        return np.where(agrees[:, None, None], logits, sure)

    def _read(self, query: Query, arguments: Any) -> tuple[Floats | None, Floats | None]:
        """The logits and values, if the policy has the parts of a stock one."""
        try:
            logits, values = self._from_parts(query, arguments)
        except Exception as fault:
            if is_machine_fault(fault):
                raise
            self.has_logits = False
            return None, None
        return as_floats(logits), None if values is None else as_floats(values).ravel()

    def _from_parts(self, query: Query, arguments: Any) -> tuple[torch.Tensor, torch.Tensor | None]:
        policy, (observation, masks, _, episodes, full) = self.model.policy, query
        tensors = policy.obs_to_tensor(observation)[0]
        if isinstance(getattr(policy, "_orig_mod", policy), RecurrentActorCriticPolicy):
            starts = torch.tensor(arguments["episode_start"], device=policy.device).float()
            blank = np.zeros(policy.lstm_hidden_state_shape, np.float32).repeat(len(masks), 1)
            actor, critic = (
                tuple(torch.tensor(part, device=policy.device) for part in state or (blank, blank))
                for state in (arguments["state"], _joined([one.critic_state for one in episodes]))
            )
            _, values, _, after = policy(tensors, RNNStates(actor, critic), starts, True)
            for row, episode in enumerate(episodes):
                episode.critic_state = tuple(as_floats(one[:, row : row + 1]) for one in after.vf)
            return _logits(policy.get_distribution(tensors, actor, starts)[0]), values
        if self.has_policy:
            masked_too = "action_masks" in inspect.signature(policy.get_distribution).parameters
            distribution = policy.get_distribution(*([tensors, masks] if masked_too else [tensors]))
            return _logits(distribution), policy.predict_values(tensors) if full else None
        if hasattr(policy, "action_net"):  # ARS
            features = policy.extract_features(tensors, policy.features_extractor)
            return policy.action_net(features), None
        if hasattr(policy, "quantile_net"):
            q_values = policy.quantile_net(tensors).mean(1)
        else:
            q_values = policy.q_net(tensors)
        illegal = torch.as_tensor(masks == 0, device=policy.device)
        return q_values, q_values.masked_fill(illegal, -torch.inf).amax(1)

    # Finding its view.

    def _own_game(self, name: str) -> tuple[Game, list[str]]:
        """The game that it was trained on as far as its actions tell, and the forms that fit."""
        space, start = self.model.policy.action_space, Quark()
        if self._live and not stated_encoding(self.model.policy):
            space = self._live.envs.action_space
        if isinstance(space, Discrete) and space.n > 4:
            with contextlib.suppress(UsageError):
                start = Quinta(math.isqrt(int(space.n)))  # type: ignore[assignment]
        known = [*spaces.AGENT_GAMES[start.name].encodings]
        known += [one for one in TEAM_RADII if one != "team" and "team" in known]
        forms = [one for one in known if spaces.action_space(start.get_encoding(one)) == space]
        if not forms:
            raise UsageError(f"{self.name} was not trained for {name}: its actions are {space}")
        if start.name != name:
            raise UsageError(f"{self.name} was trained for {start.name}, not for {name}")
        return start, forms

    def views(self, game: Game, options: Options) -> Iterator[View]:
        if self.trained_on is None:
            yield from super().views(game, options)
            return
        model, live, shared = self.model, self._live, bool(self._piece_form)
        forms = [form for form in self._forms if form in options.encodings]
        if not forms or (options.shared and not shared):
            raise UsageError(f"{self.name} was not trained on such actions: leave actions out")
        if shared and options.wrap:
            raise UsageError(f"{self.name} is one piece's model, which takes no wrap: leave it out")
        view = View(self, forms[0], wrap=options.wrap, shared=shared)
        with refusing(f"{self.name} cannot play this game of {game.name}"):
            bare = live.with_wrappers(view, options) if live and not shared else view
            for view in fitted_views(model, bare, game, options):
                normalised = (wrapped := view.wrapped(game)) and wrapped.normalises
                if live and live.has_normalizer and options.statistics is None:
                    view = replace(view, statistics=None if normalised else live.statistics)
                elif not normalised:
                    view = replace(view, statistics=statistics_for(model, options))
                if live and not shared:
                    view = live.checked(view, model, options)
                yield replace(view, caveats=self._untraced(options) or view.caveats)

    def _untraced(self, options: Options) -> tuple[str, ...]:
        """The caveat of a zip that shows nothing of its training, unless the user has told."""
        told = self._live or options.wrap or options.statistics is not None
        if told or self._is_ours or not self.model.data or self.model.data["_last_obs"] is not None:
            return ()
        return (
            f"{self.name} holds no observation from its training, and is shown the "
            "environment's own. If it was trained behind wrappers or VecNormalize, its "
            f"results are wrong; if not, say so with {options.line('normalize', False)}.",
        )

    def caveats_in(self, view: View, game: Game) -> tuple[str, ...]:
        if isinstance(game, Quinta) and self.has_logits and not self.takes_masks:
            return (
                f"{self.name} takes no masks, so its best legal move replaces an illegal one. In "
                "its own environment that move would lose the game.",
            )
        limit = None if self._is_ours or view.flat else view.max_turns
        if not limit or game.options["max_turns"] <= limit:
            return ()
        return (
            f"{self.name} was trained with max_turns={view.max_turns}, "
            "and is never shown more turns left than that.",
        )

    def resized(self, view: View, game: Game) -> View:
        if self.trained_on is None:
            return view
        view, space = resized_view(self.model, view, game)
        model = self.model.resized(space, spaces.action_space(view.encoding_in(game)))
        return replace(view, agent=Sb3Agent(model, game.name))


def _keywords_taken(predict: Any) -> set[str]:
    keywords = {"state", "episode_start", "deterministic", "action_masks"}
    parameters = inspect.signature(predict).parameters
    takes_any = any(one.kind == one.VAR_KEYWORD for one in parameters.values())
    return keywords if takes_any else keywords & parameters.keys()


def _picked(choices: Any, actions: Int64s) -> Any:
    return np.take_along_axis(choices, actions[..., None], 2)[..., 0]


def _joined(states: Sequence[Any]) -> tuple[Any, ...] | None:
    """The episodes' recurrent states as `predict` takes them, with the games along axis 1."""
    known = next((state for state in states if state is not None), None)
    if known is None:
        return None
    whole = [state or tuple(map(np.zeros_like, known)) for state in states]
    return tuple(np.concatenate(parts, 1) for parts in zip(*whole, strict=True))


def _logits(distribution: Any) -> torch.Tensor:
    """In the order of the mask."""
    if isinstance(getattr(distribution, "logits", None), torch.Tensor):
        return distribution.logits  # type: ignore[no-any-return]
    parts = getattr(distribution, "distributions", None) or distribution.distribution
    return torch.cat([one.logits for one in (parts if isinstance(parts, list) else [parts])], 1)
