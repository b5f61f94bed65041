import numpy as np
import pytest
from hypothesis import given

from quintaquark.arena import benchmark
from quintaquark.arena.puzzles import KINDS, solve_puzzles
from quintaquark.baselines import load_player
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.quinta import evaluation as shapes
from quintaquark.baselines.quinta.evaluation import init_traits, make_move, new_stack
from quintaquark.common.jit import entry
from quintaquark.games import Quinta
from quintaquark.games.quinta.rules import cell_of
from tests.reference.positions import examples, quinta_after, quinta_games


def traits_of(text, side):
    squares = [(".XO#", ".OX#")[side].index(mark) for mark in text.replace("*", "")]
    return int(shapes.shape_table()[sum(s << 2 * at for at, s in enumerate(squares)), side])


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("OXXX*XX..", {"FIVES": 1}),
        (".XXX*....", {"OPEN_FOURS": 1}),
        ("X.XX*.X..", {"OPEN_FOURS": 1}),
        ("#XXX*....", {"FOURS": 1}),
        ("..XX*....", {"THREES": 1}),
        (".X.X*....", {"THREES": 1, "RISK": 1}),
        ("O.XX*.O..", {}),
        (".XOO*OOX.", {"CAPTURES": 2}),
        ("....*OO..", {"ATTACKS": 1}),
        ("....*OO##", {}),
        ("..OX*....", {"RISK": 3}),
        ("..OX*O...", {}),
    ],
)
def test_a_window_has_its_traits_for_either_side_and_in_reverse(text, counts):
    fields = ["THREES", "FOURS", "OPEN_FOURS", "FIVES", "ATTACKS", "CAPTURES", "RISK"]
    (traits,) = {traits_of(way, side) for way in (text, text[::-1]) for side in (0, 1)}
    found = {field: shapes.count.py_func(traits, getattr(shapes, field)) for field in fields}
    assert found == dict.fromkeys(fields, 0) | counts


@entry
def follow(line, table, points):
    init_traits(line[0], table)
    for point in points:
        line[1] = line[0]
        make_move(line[1], line[0], cell_of(line[0], point), table)


@examples(40)
@given(quinta_games())
def test_updated_traits_equal_those_read_afresh(drawn):
    options, points = drawn
    game = Quinta(**options)
    followed = new_stack(game.states, 2)
    for point in points:
        game.play(point[0] * game.size + point[1])
    fresh = new_stack(game.states, 2)
    follow(followed, shapes.shape_table(), np.array(game.moves, np.int64))
    follow(fresh, shapes.shape_table(), np.zeros(0, np.int64))
    assert np.array_equal(followed["occupant"][0], fresh["occupant"][0])
    assert np.array_equal(followed["traits"][0], fresh["traits"][0])


@examples(60)
@given(quinta_games())
def test_crowded_positions_of_any_size_get_a_legal_move(drawn):
    options, points = drawn
    game, player = Quinta(**options), load_player("search,nodes=300")
    for ply, (row, col) in enumerate(points):
        if ply < 3 or ply > len(points) - 4:
            assert game.legal_mask()[player.act(game)]
        game.play(row * game.size + col)


@pytest.mark.parametrize("size", [7, 25])
def test_it_plays_whole_games_under_the_tournament_rule(size):
    start = Quinta(size, tournament_rule=True)
    result = benchmark(start, "search,nodes=500", "search,nodes=1", 10, seed=1, opening_plies=0)
    assert "illegal" not in result.endings
    assert result.score > 0.5


def test_it_solves_every_puzzle():
    scores = solve_puzzles(Entrant("search", Quinta()), Quinta())
    assert {kind: score.score for kind, score in scores.items()} == dict.fromkeys(KINDS, 1.0)


def interleaved(white, black):
    stones = [None] * (len(white) + len(black))
    stones[::2], stones[1::2] = white, black
    return quinta_after(stones)


def test_it_breaks_an_open_four_by_capturing_its_keystone():
    white = [(9, 9), (9, 10), (10, 10), (9, 11), (9, 12)]
    game = interleaved(white, [(8, 10), (0, 0), (0, 4), (0, 8)])
    player = load_player("search")
    assert player.act(game) == 11 * 19 + 10


def test_it_finds_a_win_by_a_series_of_threats():
    white = [(9, 9), (9, 10), (9, 11), (6, 12), (7, 12), (5, 14), (4, 15)]
    game = interleaved(white, [(9, 8), (0, 0), (0, 4), (0, 8), (18, 0), (18, 4), (18, 8)])
    winner, defender = load_player("search,nodes=2000"), load_player("search")
    assert winner.assess(game).value > 0.99
    while not game.over:
        game.play((winner, defender)[game.mover].act(game))
    assert game.winner == 0


def test_more_nodes_play_better():
    result = benchmark("quinta", "search,nodes=3000", "search,nodes=300", games=60, seed=1)
    assert result.score > 0.6
