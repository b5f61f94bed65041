"""`as_player`: from an agent in its environment's terms to a player."""

import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import gymnasium
import numpy as np

from quintaquark.baselines import spaces
from quintaquark.baselines.agents.wrappers import StandInEnv, Statistics, Wrap, WrappedGame
from quintaquark.baselines.checkpoints import Tensors, hash_tensors
from quintaquark.baselines.faults import FAULTS, describe, is_machine_fault
from quintaquark.baselines.player import Memory
from quintaquark.baselines.policy_player import NanLogitsError, PolicyPlayer, Ratings
from quintaquark.baselines.quark.parallel import batched
from quintaquark.baselines.spaces import map_arrays
from quintaquark.common.errors import UsageError, one_of, require_extra
from quintaquark.games import Batch, Game
from quintaquark.games.encoding import Encoding, Observation
from quintaquark.games.quark.encoding import TEAM_RADII, team_encoding
from quintaquark.games.rules import PARTIAL, Int8s, Int64s

_MODULE = "torch.nn:Module"
_ALGORITHM = "stable_baselines3.common.base_class:BaseAlgorithm"
_POLICY = "stable_baselines3.common.policies:BasePolicy"


class Episode:
    """What an agent with a memory has seen of one game, from one side."""

    def __init__(self, wrapped: WrappedGame | None) -> None:
        self.wrapped = wrapped
        #: A recurrent network's.
        self.state: Any = None
        #: The last action taken, and the position at the start of that move.
        self.action: Int64s | None = None
        self.position: Game | None = None


@dataclass(frozen=True)
class View:
    """An agent, and how a game is shown to it."""

    agent: "Agent"
    encoding: str
    #: As the environment's `mask="observation"`.
    with_mask: bool = False
    wrap: Wrap | None = None
    statistics: Statistics | None = None
    #: A last change of a whole batch's layout, for wrappers that a saved model's space reveals.
    arrange: Callable[[Observation], Observation] | None = None

    def wrapped(self, game: Game) -> WrappedGame | None:
        if self.wrap is None:
            return None
        stand_in = StandInEnv(game, game.get_encoding(self.encoding), self.with_mask)
        return WrappedGame(stand_in, self.wrap, self.statistics)

    def rate(self, games: Batch, episodes: Sequence[Episode]) -> Ratings:
        observation, masks = spaces.observe(games, self.with_mask)
        normalised = False
        if self.wrap is not None:
            shown = []
            for row, episode in enumerate(episodes):
                assert episode.wrapped
                own = map_arrays(lambda array: array[row], observation)  # noqa: B023 - called at once
                seen, masks[row] = episode.wrapped.show(games[row], own, masks[row], episode.action)
                shown.append(seen)
                normalised = episode.wrapped.normalises
            observation = map_arrays(lambda *arrays: np.stack(arrays), *shown)
        if self.arrange:
            observation = self.arrange(observation)
        if self.statistics and not normalised:
            observation = self.statistics(observation)
        return self.agent.rate(observation, masks, games.encoding, episodes)


class Agent(ABC):
    """A kind of agent: it rates the environment's actions, given a batch of its observations."""

    name: str
    #: False if it only ranks the actions, as Q-values do.
    has_policy = True
    #: Whether it keeps a `state` in each `Episode`.
    recurrent = False
    #: The action encoding that it was trained in, if it says so.
    encoding: str | None = None

    @abstractmethod
    def rate(
        self,
        observation: Observation,
        masks: Int8s,
        encoding: Encoding,
        episodes: Sequence[Episode],
    ) -> Ratings: ...

    def weights(self) -> Tensors:
        return {}

    def starts(self, game: str) -> Iterator[Game]:
        """The games to try it on when only the game's name is known, the likeliest first."""
        return spaces.AGENT_GAMES[game].starts()

    def views(self, game: Game, given: "Given") -> Iterator[View]:
        """The views that it may have been trained on, the likeliest first."""
        for with_mask in (False, True):
            for encoding in given.encodings:
                yield View(self, encoding, with_mask, given.wrap, given.statistics or None)


@dataclass(frozen=True)
class Given:
    """What the user said about an agent's environment."""

    #: The action encodings that it may have: one, if the user or the agent named it.
    encodings: tuple[str, ...]
    wrap: Wrap | None
    #: False says that there are none, and None says nothing.
    statistics: Statistics | Literal[False] | None


class FunctionAgent(Agent):
    has_policy = False

    def __init__(self, function: Callable[[Observation, Any], Any]) -> None:
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)

    def rate(
        self,
        observation: Observation,
        masks: Int8s,
        encoding: Encoding,
        episodes: Sequence[Episode],
    ) -> Ratings:
        # Not masked: an illegal action loses the game, as it does in the environment.
        actions = encoding.rows(self.function(observation, masks != 0), len(masks))
        return np.where(actions[..., None] == np.arange(encoding.choices), 0.0, -np.inf), None


class AgentPlayer(PolicyPlayer):
    """It finds the agent's `View` of each board and turn limit by trying it on a few moves."""

    least_temperature = 0.0

    def __init__(self, agent: Agent, game: str | Game, given: Given, temperature: float) -> None:
        name = game.name if isinstance(game, Game) else game
        super().__init__(agent.name, name, 0, given.encodings[0], temperature)
        self.agent, self._given, self.has_policy = agent, given, agent.has_policy
        self._views: dict[tuple[int, ...], View] = {}
        refusals = []
        for start in [game] if isinstance(game, Game) else agent.starts(name):
            try:
                return self.check(start)
            except UsageError as refusal:
                refusals.append(refusal)
        raise refusals[0]

    @property
    def weights_hash(self) -> str | None:  # type: ignore[override]
        """Of the weights as they are now, and of the statistics that they go with."""
        weights, statistics = self.agent.weights(), next(iter(self._views.values())).statistics
        return (
            hash_tensors(weights | (statistics.tensors() if statistics else {}))
            if weights
            else None
        )

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        #: By row, for `act` and `act_batch`, whose callers bring no memories.
        self._memories: defaultdict[int, Memory] = defaultdict(dict)

    def check(self, game: Game) -> None:
        super().check(game)
        if (key := _spaces_key(game)) in self._views:
            return
        faults = []
        for view in self.agent.views(game, self._given):
            self._views[key], self.encoding = view, view.encoding
            self.remembers = view.wrap is not None or self.agent.recurrent
            try:
                self._try_out(game)
            except BaseException as fault:
                del self._views[key]
                if is_machine_fault(fault) or not isinstance(fault, FAULTS):
                    raise
                faults.append(fault)
            else:
                self._given = replace(self._given, encodings=(view.encoding,))
                return
        self.encoding = self._given.encodings[0]
        cure = "actions= and wrap=" if len(self._given.encodings) > 1 else "wrap="
        raise UsageError(
            f"{self.name} cannot play this game of {game.name}: {describe(faults[0], True)}"
            + f"; if its environment was another, give as_player its {cure}"
            * (
                self._given.wrap is None
                and self.agent.encoding is None
                and not isinstance(faults[0], NanLogitsError)
            )
        ) from faults[0]

    def _try_out(self, game: Game) -> None:
        """Play a few moves, which for a player that remembers include a `step` of its wrappers."""
        games, seeds = Batch(game.at(0), 2), np.arange(2)
        memories: list[Memory] = [{}, {}]
        for _ in range(spaces.AGENT_GAMES[self.game].forced_plies + (4 if self.remembers else 1)):
            decision = self.decide(games, seeds, memories=memories)
            if decision.faults:
                return
            games.play_codes(seeds, decision.codes)
            if games.over.any():
                return

    def _rate(self, games: Batch, episodes: Sequence[Episode]) -> Ratings:
        return self._views[_spaces_key(games[0])].rate(games, episodes)

    def _episodes(
        self, games: Batch, rows: Int64s, full: bool, memories: Sequence[Memory] | None
    ) -> list[Episode]:
        if not self.remembers:
            return []
        return [
            self._episode(game, memories[row] if memories else self._memories[row], full)
            for game, row in zip(games, rows.tolist(), strict=True)
        ]

    def _episode(self, game: Game, memory: Memory, full: bool) -> Episode:
        """The mover's episode, once it has been shown each of its positions before this one.

        An episode begins where the player is first asked, as it begins after the environment's
        opening. Usually it is up to date. After an undo it is played again from there, and a move
        that someone else made for it is shown as its own.
        """
        view, forced = self._views[_spaces_key(game)], spaces.AGENT_GAMES[self.game].forced_plies
        if game.plies < forced:
            return Episode(view.wrapped(game))
        if memory.pop("seed", None) is not None and not memory.pop("review", False):
            memory.clear()
        first = memory["first_ply"] = min(memory.get("first_ply", game.plies), game.plies)
        # `assess` and then `act` would show one episode a position twice, so each has its own.
        episode = memory.get((game.mover, full))
        if episode is None or not _leads_to(episode.position, game):
            episode = memory[game.mover, full] = Episode(view.wrapped(game))
            next_ply = max(first, forced) + (game.plies - max(first, forced)) % 2
        else:
            next_ply = episode.position.plies + 2
            if view.encoding != "sequential":
                episode.action = _action_played(episode.position, game, view.encoding)[1]
        for ply in range(next_ply, game.plies, 2):
            position, action = _action_played(game.at(ply), game, view.encoding)
            code = game.codes[ply : ply + 1]
            while True:
                view.rate(position, [episode])
                episode.action = action
                if position.decode_actions(position.encoding.id, action[None])[0][0] != PARTIAL:
                    break
                action = position.encode_actions(position.encoding.id, code)[0]
        episode.position = game.copy()
        return episode


def _spaces_key(game: Game) -> tuple[int, ...]:
    """Equal for games whose observation spaces are: the board's side, and the turn limit."""
    return len(game.board), game.max_plies


def _leads_to(position: Game | None, game: Game) -> bool:
    return (
        position is not None
        and position.plies < game.plies
        and position.fingerprint == game.at(position.plies).fingerprint
    )


def _action_played(position: Game, game: Game, encoding: str) -> tuple[Batch, Int64s]:
    """A position of `game` as a batch, and the first action of the move that was made there."""
    batch = Batch(position, 1, encoding=encoding)
    code = game.codes[position.plies : position.plies + 1]
    return batch, batch.encode_actions(batch.encoding.id, code)[0]


def agent_player(
    agent: Any,
    game: str | Game,
    *,
    actions: str | None = None,
    wrap: Wrap | None = None,
    normalize: Any = None,
    temperature: float = 0,
    radius: int | None = None,
) -> Any:
    """`as_player` for a live agent."""
    name = game.name if isinstance(game, Game) else game
    one_of("the game", name, spaces.AGENT_GAMES)
    adapter = agent if isinstance(agent, Agent) else _adapter(agent)
    if actions == "parallel":
        if not isinstance(adapter, FunctionAgent):
            raise UsageError('actions="parallel" is for a function of dicts by agent: use "team"')
        adapter, actions = FunctionAgent(batched(agent)), "team"
    if isinstance(adapter, FunctionAgent) and temperature:
        raise UsageError("a function gives actions and no logits: leave temperature out")
    if wrap is not None and (not callable(wrap) or isinstance(wrap, gymnasium.Env)):
        raise UsageError("wrap must be a function, as in wrap=lambda env: FlattenObservation(env)")
    encodings = _encodings(adapter, name, actions, radius)
    if normalize is not None and normalize is not False:
        require_extra("train", "normalize")
        from quintaquark.baselines.agents.sb3.vec_normalize import statistics_of

        normalize = statistics_of(normalize) or False
    player = AgentPlayer(adapter, game, Given(encodings, wrap, normalize), temperature)
    if isinstance(own_name := getattr(agent, "name", None), str):
        player.name = own_name
    elif digest := player.weights_hash:
        player.name += f"-{digest[:6]}"  # so that two of one class can meet in a tournament
    return player


def _encodings(agent: Agent, game: str, actions: str | None, radius: int | None) -> tuple[str, ...]:
    """The action encodings that an agent may have, given what it and the user state."""
    known, stated = spaces.AGENT_GAMES[game].encodings, agent.encoding
    if actions is not None:
        one_of("actions", actions, known)
    if radius is not None:
        if "team" not in known or actions not in (None, "team"):
            raise UsageError("only an agent of QuarkTeam-v0 has a radius: leave it out")
        actions = team_encoding(radius)
    elif actions in (None, "team") and stated in TEAM_RADII and "team" in known:
        return (str(stated),)
    if actions is None:
        return (str(stated),) if stated in known else known
    if stated not in (None, actions):
        raise UsageError(
            f"{agent.name} was trained with actions={stated}, not {actions}: "
            f"leave {'actions' if radius is None else 'radius'} out"
        )
    return (actions,)


def is_model(agent: object) -> bool:
    """Whether it is a torch module or a live Stable-Baselines3 model."""
    return _is_a(agent, _MODULE) or _is_a(agent, _ALGORITHM)


def _is_a(value: object, class_path: str) -> bool:
    """`isinstance` without an import: if there is an instance, its library has been imported."""
    module, _, name = class_path.partition(":")
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _adapter(agent: Any) -> Agent:
    if _is_a(agent, _ALGORITHM) or _is_a(agent, _POLICY):
        from quintaquark.baselines.agents.sb3.agent import Sb3Agent

        return Sb3Agent.of(agent)
    if _is_a(agent, _MODULE):
        from quintaquark.baselines.agents.modules import ModuleAgent

        return ModuleAgent(agent)
    if not callable(agent) or isinstance(agent, type):
        raise UsageError(
            f"{agent!r:.80} gives no player: one needs the methods act(game) and reset(seed), "
            "or is a torch module, a Stable-Baselines3 model or a function(observations, masks)"
        )
    return FunctionAgent(agent)
