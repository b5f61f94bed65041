"""Quinta puzzles. Their answers are proven by trying every move, reply and counter."""

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from quintaquark.arena.conditions import ARENA_BIT, Conditions
from quintaquark.arena.match import Match
from quintaquark.arena.results import Diagnosis, PuzzleScore
from quintaquark.arena.stats.intervals import wilson
from quintaquark.arena.tally import Diagnostics
from quintaquark.baselines.entrant import Entrant
from quintaquark.common.rng import counter_hashes
from quintaquark.games import Batch, Game, Quinta
from quintaquark.games.quinta.events import LOST, OPEN, WINNING, outlooks
from quintaquark.games.rules import PAIRS

KINDS = WIN, BLOCK, CAPTURE, FORK = "win in one", "forced block", "win by capture", "double threat"
PER_KIND = 50
# The suites depend on all of these.
_SEED = 1989
_SOURCE = "novice,epsilon=0.1,tie_break=random"
_MAX_GAMES = 10_000
#: Of each game's last plies, a few are tried. They are drawn blindly, so that the set does not
#: favour what the source happened to find.
_LAST_PLIES, _TRIED = 10, 4


class Puzzle(NamedTuple):
    kind: str
    game: Game
    #: Every move that solves it.
    answers: frozenset[int]


def puzzles(size: int = 19) -> list[Puzzle]:
    """Quinta's fixed set of tactical puzzles.

    Args:
        size: The side of the board.

    Returns:
        50 positions of each of four kinds, each with its `kind`, its `game` and all its `answers`.
    """
    return [puzzle._replace(game=puzzle.game.copy()) for puzzle in _generate(size)]


@functools.cache
def _generate(size: int) -> list[Puzzle]:
    found: dict[str, dict[str, Puzzle]] = {kind: {} for kind in KINDS}
    match = Match.of(Conditions.of(Quinta(size), _SEED), _SOURCE, _SOURCE)
    for played in itertools.chain.from_iterable(map(match.play, match.chunks(_MAX_GAMES))):
        wanted = {kind for kind in KINDS if len(found[kind]) < PER_KIND}
        if not wanted:
            break
        plies = np.arange(played.game.plies)[-_LAST_PLIES:]
        for ply in plies[np.argsort(counter_hashes(played.number, plies))[:_TRIED]].tolist():
            if puzzle := _puzzle_at(played.game.at(ply), wanted):
                found[puzzle.kind][puzzle.game.fingerprint] = puzzle
                wanted.remove(puzzle.kind)
    return [puzzle for kind in KINDS for puzzle in found[kind].values()]


def _puzzle_at(game: Game, wanted: set[str]) -> Puzzle | None:
    outlook = int(outlooks(game.states)[0])
    if not wanted & {WINNING: {WIN, CAPTURE}, OPEN: {BLOCK, FORK}, LOST: set()}[outlook]:
        return None
    moves = np.flatnonzero(game.legal_mask())
    children = Batch(game, len(moves))
    children.play(moves)
    if outlook == WINNING:
        solves = children.winners >= 0
        kind = CAPTURE if (children.states["ending"][solves] == PAIRS).all() else WIN
    elif ((foe := outlooks(children.states)) == LOST).any():
        kind, solves = FORK, foe == LOST
    else:
        kind, solves = BLOCK if np.mean(foe == WINNING) > 0.5 else "", foe != WINNING
    return Puzzle(kind, game, frozenset(moves[solves].tolist())) if kind in wanted else None


def diagnose(entrant: Entrant, matches: Sequence[Match]) -> Diagnosis:
    """From a player's games in those of these matches that it had a seat in, and the puzzles."""
    own = (m.tally.diagnostics[m.entrants.index(entrant)] for m in matches if entrant in m.entrants)
    return Diagnostics(own).diagnosis(solve_puzzles(entrant, matches[0].conditions.start))


def solve_puzzles(entrant: Entrant, start: Game) -> dict[str, PuzzleScore]:
    """A player's score by kind. A puzzle that it forfeits is not solved, and is counted."""
    if not isinstance(start, Quinta):
        return {}
    posed = _generate(start.size)
    batch = Batch(start, len(posed) if entrant.batched else 1)
    slots = np.arange(len(batch))
    solved, forfeits = Counter[str](), Counter[str]()
    for first in range(0, len(posed), len(batch)):
        group = posed[first : first + len(batch)]
        for slot, puzzle in enumerate(group):
            batch[slot] = puzzle.game
        seeds = counter_hashes(_SEED | ARENA_BIT, first + slots)
        entrant.begin(slots, seeds)
        replies = entrant.reply(batch, slots, seeds)
        for slot, puzzle in enumerate(group):
            if slot in replies.faults:
                forfeits[puzzle.kind] += 1
            elif replies.codes[slot] in puzzle.answers:
                solved[puzzle.kind] += 1
    kinds = Counter(puzzle.kind for puzzle in posed)
    return {kind: _score(count, solved[kind], forfeits[kind]) for kind, count in kinds.items()}


def _score(count: int, solved: int, forfeits: int) -> PuzzleScore:
    interval = wilson(solved / count, count)[0], wilson((solved + forfeits) / count, count)[1]
    return PuzzleScore(
        puzzles=count, solved=solved, forfeits=forfeits, score=solved / count, interval=interval
    )
