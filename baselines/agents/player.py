"""The player of any agent: it shows the agent what its environment would, and plays its actions."""

import functools
import itertools
import logging
import math
import shlex
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from quintaquark.baselines import spaces
from quintaquark.baselines.agents.wrappers import StandInEnv, Statistics, Wrap, WrappedGame
from quintaquark.baselines.faults import FAULTS, NanLogitsError, describe, is_machine_fault
from quintaquark.baselines.player import BatchPlayer, Decision, Memories, Memory, ValueScale
from quintaquark.baselines.quark.parallel import is_alive, own_part, piece_encoding
from quintaquark.baselines.spaces import AGENT_GAMES, CLOCK, Floats, map_arrays, policy_of, sample
from quintaquark.common.errors import UsageError
from quintaquark.common.rng import counter_hashes
from quintaquark.games import Batch, Game
from quintaquark.games.encoding import FLAT, Encoding, Observation
from quintaquark.games.quark import encoding as quark
from quintaquark.games.quark.rules import FACINGS, SLOTS
from quintaquark.games.rules import FORBIDDEN, PARTIAL, Int8s, Int64s

logger = logging.getLogger("quintaquark")
#: An agent makes so many moves before it is accepted.
_TRIAL_PLIES = 4
#: Logits shaped (games, factors, choices), masked unless the agent insists; and any values.
Evaluation = tuple[Floats, Floats | None]


@dataclass(frozen=True)
class Options:
    """What the user said about an agent's environment. See `as_player`."""

    game: str
    #: The action encodings that it may have: one, if the user or the agent named it.
    encodings: tuple[str, ...]
    #: Whether it was said to be one piece's, which the team shares.
    shared: bool = False
    wrap: Wrap | None = None
    #: False says that there are none, and None says nothing.
    statistics: Statistics | Literal[False] | None = None
    #: The text that named the agent, if any did.
    spec: str | None = None
    #: The environment's `observation`, if it was stated.
    observation: str | None = None

    @property
    def forms(self) -> list[dict[str, Any]]:
        """The fields of a `View` for each form that its observations may have, the usual first."""
        flats = (False, True) if self.observation is None else (self.observation == FLAT,)
        return [{"flat": flat, "with_mask": mask} for flat in flats for mask in (False, True)]

    def line(self, option: str, value: object) -> str:
        """How the user would give one more option, for a refusal to show."""
        if option == "wrap":
            agent = repr(self.spec) if self.spec else "agent"
            return f"as_player({agent}, {self.game!r}, wrap=lambda env: {value})"
        if self.spec:
            return shlex.quote(f"{self.spec},{option}={value}")
        return f"as_player(agent, {self.game!r}, {option}={value!r})"


@dataclass
class Episode:
    """What an agent with a memory has seen of one game, from one side."""

    wrapped: WrappedGame | None = None
    #: A recurrent network's. One that a team shares has an episode for each slot instead.
    state: Any = None
    critic_state: Any = None
    pieces: dict[int, "Episode"] = field(default_factory=dict)
    #: The last action taken, and the position at the start of that move.
    action: Int64s | None = None
    position: Game | None = None


class Query(NamedTuple):
    """What an agent is asked, with a row for each game."""

    observation: Observation
    masks: Int8s
    encoding: Encoding
    #: Empty unless the agent or its wrappers have a memory.
    episodes: Sequence[Episode]
    #: If not, only the best action counts, and the values may be left out.
    full: bool


class Agent(ABC):
    """A kind of agent, which is asked about a batch of its environment's observations."""

    name: str
    #: The action encoding and the game that it was trained on, if it says so.
    encoding: str | None = None
    trained_on: Game | None = None
    #: The encoding that one of our networks inside it was built for. The user may overrule it.
    default_encoding: str | None = None
    #: Whether its logits say more than its move, and whether their softmax is a policy.
    has_logits = has_policy = True
    #: Whether it keeps a `state` in each `Episode`.
    recurrent = False
    #: Whether it heeds a mask that a wrapper has narrowed.
    takes_masks = True
    #: Whether it can be asked about single pieces.
    shareable = True
    value_scale: ValueScale = "return"
    least_temperature = 0.0

    @abstractmethod
    def evaluate(self, query: Query) -> Evaluation: ...

    def weights_hash(self, statistics: Statistics | None) -> str | None:
        """Of the weights as they are now, and of the statistics that they go with."""
        return None

    def views(self, game: Game, options: Options) -> Iterator["View"]:
        """The views that it may have been trained on, the likeliest first."""
        statistics = options.statistics or None
        for form, encoding in itertools.product(options.forms, options.encodings):
            view = View(self, encoding, wrap=options.wrap, statistics=statistics, **form)
            if not options.shared:
                yield view
            if self.shareable and encoding in quark.TEAM_RADII and options.wrap is None:
                yield replace(view, shared=True)

    def caveats_in(self, view: "View", game: Game) -> tuple[str, ...]:
        """Those that depend on the game's options, beside the view's own."""
        return ()

    def resized(self, view: "View", game: Game) -> "View":
        """The view of `trained_on` for another board, with an agent that has the same weights."""
        return view


@dataclass(frozen=True)
class View:
    """An agent, and how a game is shown to it."""

    agent: Agent
    encoding: str
    #: As the environment's `mask="observation"` and `observation="flat"`.
    with_mask: bool = False
    flat: bool = False
    wrap: Wrap | None = None
    statistics: Statistics | None = None
    #: Whether the agent is one piece's, and is asked once for each piece of a team.
    shared: bool = False
    #: Quark's turn limit in training, if known. The agent is never shown more turns left.
    #: A flat observation needs none, since it shows them as a share of the game's own limit.
    max_turns: int | None = None
    #: A last change of a whole batch's layout, for wrappers that a saved model's space reveals.
    arrange: Callable[[Observation], Observation] | None = None
    caveats: tuple[str, ...] = ()

    @property
    def remembers(self) -> bool:
        return self.wrap is not None or self.agent.recurrent

    def encoding_in(self, game: Game) -> Encoding:
        """That of the agent's own spaces, before any wrapper."""
        encoding = game.get_encoding(self.encoding)
        if self.flat:
            encoding = encoding.flat
        elif self.max_turns:
            encoding = quark.encoding(self.encoding, self.max_turns)
        return piece_encoding(encoding) if self.shared else encoding

    def wrapped(self, game: Game) -> WrappedGame | None:
        if self.wrap is None:
            return None
        stand_in = StandInEnv(game, self.encoding_in(game), self.with_mask)
        return WrappedGame(stand_in, self.wrap, self.statistics)

    def show(self, games: Batch, episodes: Sequence[Episode]) -> tuple[Observation, Int8s]:
        """The observations and masks that the agent gets: one for each game, or for each piece."""
        observation, masks = spaces.observe(games, self.with_mask, self.flat)
        if self.max_turns and not self.flat:
            observation[CLOCK] = np.minimum(observation[CLOCK], self.max_turns)
        if self.shared:
            living = is_alive(masks).nonzero()
            observation = own_part(observation, *living)
            masks = masks.reshape(-1, SLOTS, FACINGS)[living]
        normalised = False
        if self.wrap is not None:
            shown = []
            for row, episode in enumerate(episodes):
                assert episode.wrapped
                own = map_arrays(lambda array: array[row], observation)  # noqa: B023 - called at once
                seen, mask = episode.wrapped.show(games[row], own, masks[row], episode.action)
                shown.append(seen)
                if self.agent.takes_masks:
                    masks[row] = mask
                normalised = episode.wrapped.normalises
            observation = map_arrays(lambda *arrays: np.stack(arrays), *shown)
        if self.arrange:
            observation = self.arrange(observation)
        if self.statistics and not normalised:
            observation = self.statistics(observation)
        return observation, masks

    def evaluate(self, games: Batch, episodes: Sequence[Episode], full: bool) -> Evaluation:
        if not self.shared:
            return self.agent.evaluate(
                Query(*self.show(games, episodes), games.encoding, episodes, full)
            )
        rows, slots = is_alive(games.observe()[1]).nonzero()
        places = zip(rows.tolist(), slots.tolist(), strict=True) if episodes else ()
        pieces = [episodes[row].pieces.setdefault(slot, Episode()) for row, slot in places]
        encoding = piece_encoding(games.encoding)
        own, values = self.agent.evaluate(Query(*self.show(games, ()), encoding, pieces, full))
        logits = np.zeros((len(games), games.encoding.width, encoding.choices))
        logits[rows, slots] = own[:, 0]
        return logits, None if values is None else np.bincount(rows, values) / np.bincount(rows)


class AgentPlayer(BatchPlayer):
    """It finds the agent's `View` of each board and turn limit by trying it on a few moves."""

    def __init__(
        self, agent: Agent, game: str | Game, seed: int | None, options: Options, temperature: Any
    ) -> None:
        super().__init__(agent.name, options.game, seed)
        if isinstance(temperature, bool) or not (
            isinstance(temperature, int | float | np.number) and 0 <= temperature < math.inf
        ):
            raise UsageError(f"temperature must be a number of 0 or more, not {temperature!r}")
        self.agent, self.temperature, self._options = agent, float(temperature), options
        self.value_scale, self._shows_policy = agent.value_scale, agent.has_policy
        self._views: dict[tuple[int, int], View] = {}
        asked = [game] if isinstance(game, Game) else []
        starts = [agent.trained_on] if agent.trained_on else AGENT_GAMES[self.game].starts()
        refusals = []
        # Where it cannot play the game that was asked for, another board shows whether it is that.
        for start in itertools.chain(asked, starts):
            try:
                self.check(start)
                break
            except UsageError as refusal:
                refusals.append(refusal)
        else:
            raise refusals[0]
        for start in asked:
            self.check(start)

    @property
    def weights_hash(self) -> str | None:  # type: ignore[override]
        return self.agent.weights_hash(next(iter(self._views.values())).statistics)

    @functools.cached_property
    def size(self) -> int | None:  # type: ignore[override]
        usual, (own, _) = next(AGENT_GAMES[self.game].starts()), next(iter(self._views))
        try:
            if own != len(usual.board):
                self.check(usual)
        except UsageError:
            return own
        return None

    def caveats_in(self, game: Game) -> tuple[str, ...]:
        view = self.view_of(game)
        return view.caveats + self.agent.caveats_in(view, game)

    def view_of(self, game: Game) -> View:
        self.check(game)
        return self._views[_spaces_key(game)]

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        #: By row, for `act` and `act_batch`, whose callers bring no memories.
        self._memories: defaultdict[int, Memory] = defaultdict(dict)

    # Playing.

    def _decide(self, games: Batch, seeds: Int64s, full: bool, memories: Memories) -> Decision:
        return self._play(self._views[_spaces_key(games[0])], games, seeds, full, memories)

    def _play(
        self, view: View, games: Batch, seeds: Int64s, full: bool, memories: Memories
    ) -> Decision:
        """Take actions until every move is whole: once, or once a piece in the sequential form."""
        decision = Decision.blank(len(games), games[0] if full and self._shows_policy else None)
        # The environment plays a forced first move itself, so an agent has never seen one.
        forced = ~games.over & (games.plies < AGENT_GAMES[self.game].forced_plies)
        if forced.any():
            masks = games.select(forced).observe()[1]
            decision.codes[forced] = masks.argmax(1)
            decision.values[forced] = 0 if self.value_scale else np.nan
            if decision.policy is not None:
                decision.policy[forced] = masks
        rows = np.flatnonzero(~games.over & ~forced)
        pending, episodes = games.select(rows, encoding=view.encoding), []
        if view.remembers:
            for game, row in zip(pending, rows.tolist(), strict=True):
                episodes.append(self._episode(view, game, (memories or self._memories)[row], full))
        temperature = max(self.temperature, self.agent.least_temperature)
        history = defaultdict(list)
        for part in itertools.count():
            if not len(rows):
                break
            logits, values = view.evaluate(pending, episodes, full or self.temperature > 0)
            actions = sample(logits, temperature, counter_hashes(seeds[rows], part))
            verdicts, decision.codes[rows] = pending.decode_actions(pending.encoding.id, actions)
            if part == 0 and values is not None and self.value_scale:
                decision.values[rows] = values
            if full:
                for row, own in zip(rows.tolist(), logits, strict=True):
                    history[row].append(own)
            for episode, action in zip(episodes, actions, strict=False):
                episode.action = action
            for row in rows[verdicts == FORBIDDEN].tolist():
                decision.faults[row] = _why_illegal(games[row], decision.codes[row])
            unfinished = np.flatnonzero(verdicts == PARTIAL)
            rows, pending = rows[unfinished], pending.select(unfinished)
            episodes = episodes and [episodes[index] for index in unfinished]
        if decision.policy is not None:
            for row, parts in history.items():
                decision.policy[row] = policy_of(games[row], view.encoding, np.concatenate(parts))
        return decision

    def _episode(self, view: View, game: Game, memory: Memory, full: bool) -> Episode:
        """The mover's episode, once it has been shown each of its positions before this one.

        An episode begins where the player is first asked, as it begins after the environment's
        opening. Usually it is up to date. After an undo it is played again from there, and a move
        that someone else made for it is shown as its own.
        """
        if memory.pop("seed", None) is not None and not memory.pop("review", False):
            memory.clear()
        memory["first_ply"] = min(memory.get("first_ply", game.plies), game.plies)
        first = max(memory["first_ply"], AGENT_GAMES[self.game].forced_plies)
        # `assess` and then `act` would show one episode a position twice, so each has its own.
        episode = memory.get((game.mover, full))
        if episode is None or not _leads_to(episode.position, game):
            episode = memory[game.mover, full] = Episode(view.wrapped(game))
            next_ply = first + (game.plies - first) % 2
        else:
            next_ply = episode.position.plies + 2
            if view.encoding != "sequential":
                episode.action = _action_played(episode.position, game, view.encoding)[1]
        for ply in range(next_ply, game.plies, 2):
            position, action = _action_played(game.at(ply), game, view.encoding)
            code = game.codes[ply : ply + 1]
            while True:
                view.evaluate(position, [episode], full or self.temperature > 0)
                episode.action = action
                if position.decode_actions(position.encoding.id, action[None])[0][0] != PARTIAL:
                    break
                action = position.encode_actions(position.encoding.id, code)[0]
        episode.position = game.copy()
        return episode

    # Finding the view.

    def check(self, game: Game) -> None:
        super().check(game)
        if (key := _spaces_key(game)) in self._views:
            return None
        trained = self.agent.trained_on
        if trained and len(trained.board) != key[0]:
            self.check(trained)
        if not self._views or (size := next(iter(self._views))[0]) == key[0]:
            return self._adopt(game, self.agent.views(game, self._options))
        try:
            self._adopt(game, [self.agent.resized(next(iter(self._views.values())), game)])
        except FAULTS as fault:
            if is_machine_fault(fault):
                raise
            reason = f"was trained on size {size}, not {key[0]}, and its weights fit no other"
            if not trained:
                cause = describe(fault.__cause__ or fault, with_place=True)
                reason = f"fits size {size}, but not {key[0]} ({cause})"
            cure = f"play with size={size}, which benchmark takes as --set size={size}"
            if size == 9:
                cure += ", or on quinta-small in rate and suite"
            raise UsageError(f"the player {self.name} {reason}: {cure}") from fault

    def _adopt(self, game: Game, views: Iterable[View]) -> None:
        """Take the first of the views in which the agent can move."""
        faults, options = [], self._options
        for view in views:
            if self._views and view.encoding != self.encoding:
                continue
            try:
                trial = self._try_out(view, game)
                break
            except NanLogitsError as fault:
                raise NanLogitsError(f"{self.name} cannot play: {fault}") from None
            except FAULTS as fault:
                if is_machine_fault(fault):
                    raise
                faults.append(fault)
        else:
            reason = describe(faults[0], with_place=True)
            if not (options.wrap or self.agent.trained_on or isinstance(faults[0], UsageError)):
                reason += f"; if it was trained behind wrappers, use {options.line('wrap', '...')}"
            message = f"{self.name} cannot play this game of {game.name}: {reason}"
            raise UsageError(message) from faults[0]
        if view.flat and not (options.observation or view.wrap or self.agent.trained_on):
            self._require_only_flat(view, game)
        if view.encoding == "rotate" and "face" in options.encodings:
            raise UsageError(
                f"nothing shows what the actions of {self.name} mean: use "
                f"{options.line('actions', 'face')} if they are facings, as in Quark-v1, or "
                f"{options.line('actions', 'rotate')} if they are quarter turns, as in Quark-v0"
            )
        if self.temperature and not view.agent.has_logits:
            raise UsageError(
                f"{self.name} gives actions, and no logits that agree with them to sample from: "
                "leave temperature out"
            )
        if trial.policy is not None and not self.agent.trained_on and not self._repeats(view, game):
            caveat = (
                f"{self.name} changes or answers otherwise when it is asked again, so its results "
                "do not repeat. If you traced it, call eval() first."
            )
            view = replace(view, caveats=(*view.caveats, caveat))
        self._shows_policy &= view.agent.has_logits
        if np.isnan(trial.values).all() or not view.agent.has_logits:
            self.value_scale = None
        self._views[_spaces_key(game)] = view
        self.encoding, self.remembers = view.encoding, view.remembers
        for caveat in view.caveats:
            logger.warning(caveat)

    def _repeats(self, view: View, game: Game) -> bool:
        """Whether playing leaves it as it was. A trace keeps dropout and batch norm's updates."""
        before = view.agent.weights_hash(None)
        first, second = (np.asarray(self._try_out(view, game).policy) for _ in range(2))
        return np.allclose(first, second, rtol=1e-3) and view.agent.weights_hash(None) == before

    def _require_only_flat(self, view: View, game: Game) -> None:
        """The two kinds of vector differ in length, but an agent may read only a slice of one."""
        try:
            self._try_out(replace(view, flat=False, arrange=spaces.end_to_end), game)
        except FAULTS:
            return
        line = self._options.line
        raise UsageError(
            f"{self.name} takes vectors of more than one length: use {line('observation', FLAT)} "
            f"if it was trained on those, or {line('wrap', 'FlattenObservation(env)')}"
        )

    def _try_out(self, view: View, game: Game) -> Decision:
        """Play a few moves, which for a player that remembers include a `step` of its wrappers."""
        games, seeds = Batch(game.at(0), 2), np.arange(2)
        memories: list[Memory] = [{}, {}]
        for _ in range(AGENT_GAMES[self.game].forced_plies + _TRIAL_PLIES):
            decision = self._play(view, games, seeds, True, memories)
            if decision.faults:
                break
            games.play_codes(seeds, decision.codes)
            if games.over.any():
                break
        return decision


def _spaces_key(game: Game) -> tuple[int, int]:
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


def _why_illegal(game: Game, code: int) -> UsageError:
    try:
        game.move_code(code)
    except UsageError as error:
        return error
    return UsageError("illegal move")
