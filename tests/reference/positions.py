"""Positions for the tests: written out, from the reference data, or drawn by hypothesis."""

import json
import random
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from quintaquark.games import Quark, Quinta
from tests.reference import quinta
from tests.reference.quark import Piece


def examples(count):
    """The same `count` examples in every run. The first may have to compile kernels."""
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def reference_data(name):
    lines = (Path(__file__).parents[1] / "data" / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def quinta_after(points, size=19, **options):
    game = Quinta(size, **options)
    for row, col in points:
        game.play(row * size + col)
    return game


@st.composite
def quinta_games(draw, longest=130):
    """The options and points of a game that crowds around the centre, an edge or a corner."""
    size = draw(st.sampled_from([7, 9, 19, 25, 7, 11, 13]))
    position = quinta.Position(size, draw(st.booleans()))
    focus = [draw(st.sampled_from([0, size - 1, size // 2])) for _ in range(2)]
    spread, prolong = draw(st.sampled_from([2, 5, 12])), draw(st.booleans())
    chance, points = random.Random(draw(st.integers(0, 2**32))), []
    while not position.ending and len(points) < longest:
        legal = position.spiral()
        legal.sort(key=lambda at: max(abs(at[0] - focus[0]), abs(at[1] - focus[1])))
        choices = legal[: 3 * spread]
        if prolong:
            choices = [at for at in choices if not _is_decisive(position, at)] or choices
        points.append(chance.choice(choices))
        position.play(points[-1])
    return {"size": size, "tournament_rule": position.tournament_rule}, points


def _is_decisive(position, point):
    pairs = position.pairs[position.mover] + len(position.captured_by(point)) // 2
    return pairs >= 5 or any(quinta.five(position, point, way) for way in quinta.DIRECTIONS)


def quark_from(pieces, mover=0, **options):
    board, facings = np.zeros((2, 16, 16), np.int8)
    for square, piece in pieces.items():
        board[square], facings[square] = piece.strength * (1 - 2 * piece.side), piece.facing
    return Quark(board, facings, mover, **options)


def pieces_of(game):
    board, facings, slots = game.board.tolist(), game.facings.tolist(), game.slots.tolist()
    return {
        (row, col): Piece(int(value < 0), abs(value), facings[row][col], slots[row][col])
        for row, values in enumerate(board)
        for col, value in enumerate(values)
        if value
    }


@st.composite
def quark_games(draw):
    """A game whose pieces share a window of the board, and a generator for its turns."""
    span = draw(st.sampled_from([3, 5, 8, 9, 16]))
    top, left = (draw(st.sampled_from([0, 16 - span, (16 - span) // 2])) for _ in range(2))
    chance = np.random.default_rng(draw(st.integers(0, 2**32)))
    squares = iter(chance.permutation(span * span).tolist())
    most, pieces = min(32, span * span // 2), {}
    for side in (0, 1):
        for _ in range(draw(st.sampled_from([most, most // 2, 2, 1]))):
            row, col = divmod(next(squares), span)
            strength, facing = chance.choice([1, 2, 4, 8]), chance.integers(4)
            pieces[top + row, left + col] = Piece(side, strength, facing)
    at_limit = draw(st.sampled_from(["truncate", "adjudicate"]))
    mover, max_turns = draw(st.integers(0, 1)), draw(st.integers(1, 6))
    return quark_from(pieces, mover, max_turns=max_turns, at_limit=at_limit), chance


def state_of(game):
    """All that can be seen of a game, in a form that compares and prints well."""
    return str(game), game.notation, game.options, game.legal_mask().tobytes()
