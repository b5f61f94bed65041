import numpy as np
import pytest
from hypothesis import given

from quintaquark.games import Quinta, UsageError
from tests.reference import quinta as reference
from tests.reference.positions import examples, quinta_after, quinta_games, state_of

CENTRE = (9, 9)
#: Far from the centre and from each other: somewhere to play while the other side builds.
ASIDE = [(row, col) for row in (0, 18, 2, 16) for col in range(0, 19, 2)]


def with_stones(white, black):
    """White, whose first stone is the centre, is to move."""
    count, aside = max(len(white), len(black)), iter(ASIDE)
    white, black = (
        [*side, *(next(aside) for _ in range(count - len(side)))] for side in (white, black)
    )
    return quinta_after([point for pair in zip(white, black, strict=True) for point in pair])


@examples(40)
@given(quinta_games())
def test_every_ply_matches_the_reference(case):
    options, points = case
    game, expected = Quinta(**options), reference.Position(**options)
    for row, col in points:
        game.play(row * game.size + col)
        expected.play((row, col))
        assert game.board.tolist() == expected.board()
        assert list(game.pairs) == expected.pairs
        assert (game.winner, game.ending) == (expected.winner, expected.ending)
        assert (game.mover, game.over) == (expected.mover, expected.ending is not None)
        legal = [divmod(point, game.size) for point in np.flatnonzero(game.legal_mask()).tolist()]
        assert legal == sorted(expected.spiral())


@pytest.mark.parametrize("direction", reference.DIRECTIONS)
@pytest.mark.parametrize("length", [1, 2, 3])
def test_exactly_two_stones_are_captured(direction, length):
    *foes, bracket = (reference.shift(CENTRE, direction, step) for step in range(1, length + 2))
    game = with_stones([CENTRE], foes)
    game.play(bracket[0] * 19 + bracket[1])
    assert game.pairs == (int(length == 2), 0)
    assert [game.board[foe] for foe in foes] == [0 if length == 2 else -1] * length


def test_moving_into_a_bracket_is_safe():
    game = quinta_after([CENTRE, (9, 10), (9, 12), (9, 11)])
    assert game.pairs == (0, 0)
    assert game.board[9, 9:13].tolist() == [1, -1, -1, 1]


def test_one_stone_captures_eight_pairs():
    hub = (9, 6)
    brackets = [reference.shift(hub, way, 3) for way in reference.DIRECTIONS if way != (0, 1)]
    foes = [reference.shift(hub, way, step) for way in reference.DIRECTIONS for step in (1, 2)]
    game = with_stones([CENTRE, *brackets], foes)
    game.play(hub[0] * 19 + hub[1])
    assert (game.pairs, game.winner, game.ending) == ((8, 0), 0, "pairs")
    assert game.observe(0)[0].max() == 5


def test_six_in_a_row_wins():
    game = with_stones([CENTRE, (9, 10), (9, 11), (9, 13), (9, 14)], [])
    game.play(9 * 19 + 12)
    assert (game.winner, game.ending) == (0, "five")
    assert game.winning_rows == [list(range(180, 186))]


def test_a_row_does_not_wrap_round_the_edge():
    game = with_stones([CENTRE, (5, 16), (5, 17), (5, 18), (6, 0)], [])
    game.play(6 * 19 + 1)
    assert not game.over


@pytest.mark.parametrize(
    ("points", "options", "move", "reason"),
    [
        ([], {}, 0, "centre"),
        ([CENTRE], {}, 180, "occupied"),
        ([CENTRE, (0, 0)], {"tournament_rule": True}, 7 * 19 + 7, "tournament"),
        ([CENTRE], {}, 361, "out of range"),
        ([CENTRE], {}, -1, "out of range"),
        ([CENTRE], {}, 2**70, "integers"),
        ([CENTRE], {}, 3.0, "integers"),
        ([CENTRE], {}, True, "integers"),
        ([CENTRE], {}, (3, 4), "shape"),
    ],
)
def test_an_illegal_move_raises_and_changes_nothing(points, options, move, reason):
    game = quinta_after(points, **options)
    before = state_of(game)
    with pytest.raises(ValueError, match=reason):
        game.play(move)
    assert state_of(game) == before


@pytest.mark.parametrize("size", [5, 8, 27, 19.0, "19", None])
def test_a_bad_size_is_refused(size):
    with pytest.raises(UsageError, match="size"):
        Quinta(size)


def test_points_are_named_as_in_pente():
    game = quinta_after([CENTRE, (0, 0), (18, 18), (18, 8)])
    assert game.notation == ["K10", "A19", "T1", "J1"]
    assert game.parse_move(" k10 ") == 180
    for text in ("I5", "U1", "A20", "A0", ""):
        with pytest.raises(UsageError, match="not a point"):
            game.parse_move(text)
