"""The players that run inside the kernels: random, and the classic AI."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from quintaquark.baselines.player import (
    BLUNDER_DRAW,
    CHOICE_DRAW,
    NO_TACTIC,
    BatchPlayer,
    Decision,
    Explanation,
    Memories,
)
from quintaquark.baselines.quark import classic as quark
from quintaquark.baselines.quinta import classic as quinta
from quintaquark.common.errors import one_of
from quintaquark.common.jit import entry, inlined, named_for
from quintaquark.common.jit.structs import Struct, Structs
from quintaquark.common.rng import counter_hash, counter_hashes, uniform
from quintaquark.games import GAMES, Batch, Game
from quintaquark.games.rules import PLAYING, GameState, Int64s

SKILLS = ("random", "novice", "advanced")
RANDOM, NOVICE, ADVANCED = range(len(SKILLS))
#: The skill of any other player, whom the kernels must wait for.
EXTERNAL = len(SKILLS)

_CLASSIC: dict[str, Any] = {"quinta": quinta, "quark": quark}


class Style(Struct):
    """All that a kernel needs to know of a player."""

    #: The chance of a random move in place of its own.
    epsilon: Annotated[float, np.float64]
    #: What it does not know, as its game's `classic.handicap` packs that.
    handicap: Annotated[int, np.int32]
    skill: Annotated[int, np.int8]
    random_ties: Annotated[bool, np.bool_]


STYLE = Style.dtype


@functools.cache
def tactic_names(game: str) -> Any:
    """The classic AI's tactics by number, as an array that `NO_TACTIC` indexes too."""
    return np.array([*_CLASSIC[game].NAMES, None], object)


class BuiltinKernels(NamedTuple):
    #: (state, style, seed) -> the move and its tactic, for other kernels
    choose: Callable[[Any, Any, int], tuple[int, int]]
    #: (states, style, seeds, moves, tactics): the same for each game of a batch, for Python
    choose_all: Callable[[Structs[Any], Structs[Style], Int64s, Int64s, Int64s], None]


@functools.cache
def builtin_kernels(game: str) -> BuiltinKernels:
    per_game = named_for(game)
    classic, random_move = _CLASSIC[game].choose, GAMES[game].ruleset.random_move

    @inlined
    @per_game
    def choose(state: GameState, style: Style, seed: int) -> tuple[int, int]:
        blunders = style.epsilon > 0 and uniform(counter_hash(seed, BLUNDER_DRAW)) < style.epsilon
        choice = counter_hash(seed, CHOICE_DRAW)
        if blunders or style.skill == RANDOM:
            return random_move(state, choice), NO_TACTIC
        return classic(state, style.skill == ADVANCED, style.random_ties, choice, style.handicap)  # type: ignore[no-any-return]

    @entry
    @per_game
    def choose_all(
        states: Structs[GameState],
        styles: Structs[Style],
        seeds: Int64s,
        moves: Int64s,
        tactics: Int64s,
    ) -> None:
        for i in range(len(states)):
            if states[i].ending == PLAYING:
                moves[i], tactics[i] = choose(states[i], styles[0], seeds[i])

    return BuiltinKernels(choose, choose_all)


class BuiltinPlayer(BatchPlayer):
    """`random` or the classic AI. An environment plays these without leaving its kernel."""

    def __init__(self, game: str, seed: int | None) -> None:
        super().__init__(SKILLS[RANDOM], game, seed)
        self.style = Style.zeros()

    def _decide(self, games: Batch, seeds: Int64s, full: bool, memories: Memories) -> Decision:
        decision, kernels = Decision.blank(len(games)), builtin_kernels(self.game)
        kernels.choose_all(games.states, self.style, seeds, decision.codes, decision.tactics)
        (skill,), (handicap,) = self.style["skill"].tolist(), self.style["handicap"].tolist()
        if full and skill != RANDOM:
            explain, choices = _CLASSIC[self.game].explain, counter_hashes(seeds, CHOICE_DRAW)
            decision.explanations = [
                ("", None) if game.over else explain(game.states, skill == ADVANCED, handicap, seed)
                for game, seed in zip(games, choices.tolist(), strict=True)
            ]
        return decision


class ClassicPlayer(BuiltinPlayer):
    """Novice or Advanced, or a rung of the ladder that knows fewer tactics."""

    def __init__(
        self,
        skill: int,
        handicap: int,
        /,
        game: str,
        seed: int | None,
        tie_break: str | None = None,
    ) -> None:
        if tie_break is not None:
            known = ("first", "random") if game == "quinta" else ("random",)
            one_of(f"tie_break in {game}", tie_break, known)
        super().__init__(game, seed)
        self.style["skill"], self.style["handicap"] = skill, handicap
        self.style["random_ties"] = tie_break == "random"

    def explain(self, game: Game) -> Explanation:
        """Say what `act` would do next, unless it blunders.

        Args:
            game: A game that is not over.

        Returns:
            The tactic's name and its details. For Quinta those are the candidate points in spiral
            order; for Quark, each piece's tactic by `(row, col)`.
        """
        explanations = self._decide_next(game, full=True).explanations
        assert explanations
        return explanations[0]
