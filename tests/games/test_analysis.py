import numpy as np
import pytest

from quintaquark.baselines import load_player
from quintaquark.games import Quark, Quinta
from quintaquark.games.analysis import blunders, find_events
from tests.reference.positions import quark_from
from tests.reference.quark import DOWN, LEFT, RIGHT, UP, Piece

OPEN_FOUR = "K10 A1 L10 A3 M10 A5 N10 A7"
CLOSED_FOUR = "K10 J10 L10 A3 M10 A5 N10"


def quinta(moves):
    game = Quinta()
    for text in moves.split():
        game.play(game.parse_move(text))
    return game


@pytest.mark.parametrize(
    ("moves", "expected"),
    [
        ("", []),
        (f"{OPEN_FOUR} O10", []),  # Black had no defence, so its last move is no blunder
        (f"{OPEN_FOUR} T19", [(8, "missed win")]),
        (f"{CLOSED_FOUR} O10", []),
        (f"{CLOSED_FOUR} A7", [(7, "allowed loss")]),
        (f"{CLOSED_FOUR} A7 T19 O10", [(7, "allowed loss"), (8, "missed win")]),
    ],
)
def test_quinta_blunders(moves, expected):
    assert blunders(quinta(moves)) == expected


def test_an_open_four_is_no_double_threat_if_a_capture_breaks_it():
    def double_threats(moves):
        return np.flatnonzero(find_events(quinta(moves)).events["double threat"]).tolist()

    assert double_threats(OPEN_FOUR) == [6]
    assert double_threats("K10 A1 L10 L12 M10 A5 L11 A7 N10") == []


def after_turn(pieces, mover, facing):
    """Every own piece takes one facing. For Blue the position is turned round."""
    pieces = pieces | {(0, 0): Piece(1, 1)}
    if mover:
        pieces = {(15 - r, 15 - c): Piece(1 - p.side, p.strength) for (r, c), p in pieces.items()}
    game = quark_from(pieces, mover)
    game.play(np.full((16, 16), (facing + 2 * mover) % 4))
    return [kind for _, kind in blunders(game)]


@pytest.mark.parametrize("mover", [0, 1])
@pytest.mark.parametrize(
    ("pieces", "facing", "expected"),
    [
        ({(5, 5): Piece(0, 4), (5, 6): Piece(1, 2)}, RIGHT, []),
        ({(5, 5): Piece(0, 4), (5, 6): Piece(1, 2)}, LEFT, ["missed capture"]),
        ({(5, 5): Piece(0, 4), (5, 6): Piece(1, 4)}, LEFT, []),
        ({(5, 5): Piece(0, 4), (5, 7): Piece(0, 1), (5, 6): Piece(1, 4)}, UP, ["missed capture"]),
        # It cannot take both.
        ({(5, 5): Piece(0, 8), (5, 6): Piece(1, 2), (5, 4): Piece(1, 2)}, RIGHT, []),
        ({(5, 4): Piece(0, 4), (5, 6): Piece(1, 8)}, RIGHT, ["hanging piece"]),
        ({(5, 4): Piece(0, 4), (5, 6): Piece(1, 8)}, DOWN, []),
        # Cornered, it has nowhere better to go.
        ({(15, 0): Piece(0, 1), (14, 0): Piece(1, 8), (15, 1): Piece(1, 8)}, UP, []),
    ],
)
def test_quark_blunders(pieces, facing, expected, mover):
    assert after_turn(pieces, mover, facing) == expected


def test_advanced_never_slips_at_quark_and_random_does():
    game, players = (
        Quark(max_turns=40),
        [load_player(name, "quark") for name in ("random", "advanced")],
    )
    while not game.over:
        game.play(players[game.mover].act(game))
    found = {(ply % 2, kind) for ply, kind in blunders(game)}
    assert found == {(0, "missed capture"), (0, "hanging piece")}
    assert tuple(find_events(game).material[-1]) == game.strengths
