import numpy as np
import pytest
from hypothesis import given

from quintaquark.games import Quark, UsageError
from tests.reference import quark as reference
from tests.reference.positions import (
    examples,
    pieces_of,
    quark_from,
    quark_games,
    reference_data,
    state_of,
)
from tests.reference.quark import DOWN, LEFT, RIGHT, UP, Piece

RED, BLUE = 0, 1
DISTANT = {(0, 0): 8}
# The mover, its pieces as (strength, facing, row, col), the enemies, and how many of those fall.
MANUAL = [
    (RED, [(8, LEFT, 5, 0), (8, LEFT, 6, 0), (8, UP, 7, 0)], DISTANT, 0),
    (RED, [(1, RIGHT, 5, 10), (2, DOWN, 5, 11), (4, LEFT, 6, 11), (8, UP, 6, 10)], DISTANT, 0),
    (
        BLUE,
        [(8, RIGHT, 6, 4), (8, LEFT, 6, 5), (4, DOWN, 5, 4), (4, UP, 7, 5), (2, RIGHT, 6, 15)],
        DISTANT,
        0,
    ),
    (BLUE, [(8, RIGHT, 12, 1)], {(12, 2): 8}, 0),
    (BLUE, [(8, RIGHT, 13, 5)], {(13, 6): 4}, 1),
    (BLUE, [(1, RIGHT, 14, 0), (8, LEFT, 14, 2)], {(14, 1): 8}, 1),
    (
        BLUE,
        [(1, DOWN, 12, 9), (1, UP, 14, 9), (1, LEFT, 13, 10), (2, RIGHT, 13, 8)],
        {(13, 9): 4},
        1,
    ),
    (
        BLUE,
        [(4, RIGHT, row, 13) for row in (12, 13, 14)],
        {(12, 14): 1, (13, 14): 2, (14, 14): 2},
        3,
    ),
]


@pytest.mark.parametrize(("mover", "own", "enemies", "fallen"), MANUAL)
def test_the_manuals_diagrams(mover, own, enemies, fallen):
    pieces = {(row, col): Piece(mover, strength, facing) for strength, facing, row, col in own}
    pieces |= {square: Piece(1 - mover, strength) for square, strength in enemies.items()}
    game = quark_from(pieces, mover)
    before = pieces_of(game)
    game.play(game.facings)
    assert pieces_of(game) == {at: p for at, p in before.items() if not (fallen and at in enemies)}
    assert len(game.last_turn.fallen) == fallen
    assert game.winner == (mover if fallen else None)


def test_the_reference_turns():
    turns = reference_data("quark-turns")
    assert len(turns) == 100
    for turn in turns:
        pieces = {(row, col): Piece(*piece) for row, col, *piece in turn["before"]}
        game = quark_from(pieces, turn["mover"])
        by_reference = reference.play(pieces, turn["mover"], game.facings)
        game.play(game.facings)
        for after in (pieces_of(game), by_reference):
            assert sorted([*at, *piece[:2]] for at, piece in after.items()) == sorted(turn["after"])


@examples(100)
@given(quark_games())
def test_every_turn_matches_the_reference(case):
    game, chance = case
    pieces, at_limit = pieces_of(game), game.options["at_limit"]
    while not game.over:
        facings = chance.integers(4, size=(16, 16))
        pieces = reference.play(pieces, game.mover, facings)
        game.play(facings)
        assert pieces_of(game) == pieces
        expected = reference.result(pieces, game.plies, game.max_turns, at_limit)
        assert (game.ending, game.winner) == expected


@examples(50)
@given(quark_games())
def test_no_piece_is_duplicated_or_lost_except_by_capture(case):
    game, chance = case
    while not game.over:
        before, facings = pieces_of(game), chance.integers(4, size=(16, 16))
        game.play(facings)
        turn = game.last_turn
        moved, fallen = dict(turn.moved), dict(turn.fallen)
        told = [
            (moved.get(at, at), p.side, p.strength, p.slot)
            for at, p in before.items()
            if at not in fallen
        ]
        assert sorted(told) == sorted(
            (at, p.side, p.strength, p.slot) for at, p in pieces_of(game).items()
        )
        assert sum(game.strengths) == np.abs(game.board).sum()
        for square, piece in before.items():
            attackers = [at for at, target in turn.attacks if target == square]
            assert (sum(before[at].strength for at in attackers) > piece.strength) == (
                square in fallen
            )
            assert all(reference.faced(at, facings[at]) == square for at in attackers)


def turned(grid):
    return grid[::-1, ::-1]


@examples(40)
@given(quark_games())
def test_a_position_turned_round_with_colours_swapped_plays_the_same(case):
    game, chance = case
    limits = {key: game.options[key] for key in ("max_turns", "at_limit")}
    twin = Quark(-turned(game.board), (turned(game.facings) + 2) % 4, 1 - game.mover, **limits)
    while not game.over:
        facings = chance.integers(4, size=(16, 16))
        game.play(facings)
        twin.play((turned(facings) + 2) % 4)
        np.testing.assert_equal(twin.board, -turned(game.board))
        np.testing.assert_equal(twin.slots, turned(game.slots))
        np.testing.assert_equal(twin.observe(), game.observe())
    assert twin.ending == game.ending
    assert twin.winner == (None if game.winner is None else 1 - game.winner)


def test_the_standard_start():
    game = Quark()
    rows = ["".join(map(str, row)) for row in game.board[14:]]
    assert rows == ["1248124812481248", "8421842184218421"]
    np.testing.assert_equal(game.board, -turned(game.board))
    assert (
        game.slots[14:].ravel().tolist() == turned(game.slots[:2]).ravel().tolist() == [*range(32)]
    )
    assert (game.facings[14:] == UP).all()
    assert (game.facings[:2] == DOWN).all()
    assert (game.mover, game.strengths, game.max_turns) == (RED, (120, 120), 200)


def test_only_the_movers_squares_count():
    game, plain = Quark(), Quark()
    game.play(np.where(game.board > 0, UP, 99))
    plain.play(plain.facings)
    assert state_of(game) == state_of(plain)


@pytest.mark.parametrize(
    ("move", "reason"),
    [
        (np.zeros(32, int), r"shape \(16, 16\)"),
        ([[0], [0, 1]], r"shape \(16, 16\)"),
        (np.zeros((16, 16)), "integers"),
        (np.full((16, 16), 4), "out of range"),
        (np.full((16, 16), -1), "out of range"),
    ],
)
def test_a_bad_move_raises_and_changes_nothing(move, reason):
    game = Quark()
    with pytest.raises(ValueError, match=reason):
        game.play(move)
    assert state_of(game) == state_of(Quark())


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"board": np.zeros((16, 16), int)}, "Red has 0 pieces"),
        ({"board": np.ones((16, 16), int)}, "Red has 256 pieces"),
        ({"board": Quark().board * 3}, "strength"),
        ({"facings": np.full((16, 16), 4)}, "facing"),
        ({"board": Quark().board, "layout": "hunt"}, "not both"),
        ({"mover": 2}, "mover"),
        ({"max_turns": 0}, "max_turns"),
        ({"at_limit": "draw"}, "at_limit"),
    ],
)
def test_a_bad_start_is_refused(options, reason):
    with pytest.raises(UsageError, match=reason):
        Quark(**options)
