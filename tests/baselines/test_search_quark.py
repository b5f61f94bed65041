import numpy as np
import pytest
from hypothesis import given

from quintaquark.baselines import load_player
from quintaquark.games import Quark
from tests.reference.positions import examples, quark_games


def position(pieces):
    board = np.zeros((16, 16), np.int8)
    for square, strength in pieces.items():
        board[square] = strength
    return Quark(board)


def test_it_takes_the_last_piece_with_a_joint_attack():
    game, player = position({(5, 4): 1, (5, 6): 8, (5, 5): -8}), load_player("search", "quark")
    assert player.assess(game).value > 0.5
    game.play(player.act(game))
    assert (game.winner, game.ending) == (0, "elimination")


def test_it_declines_a_bait_that_advanced_takes():
    """To take the 2, the 8 must stay beside an 8 and a 1."""
    pieces = {(8, 8): 8, (15, 0): 1, (7, 8): -1, (8, 7): -8, (8, 9): -2}
    strengths = {}
    for spec in ("advanced", "search"):
        game = position(pieces)
        for player in (spec, "advanced"):
            game.play(load_player(player, "quark").act(game))
        strengths[spec] = game.strengths
    assert strengths == {"advanced": (1, 9), "search": (9, 11)}


@pytest.mark.parametrize("spec", ["search,nodes=300", "champion"])
@examples(30)
@given(drawn=quark_games())
def test_it_and_the_champion_play_any_position_to_its_end(spec, drawn):
    game, player = drawn[0], load_player(spec, "quark")
    while not game.over:
        assert abs(player.assess(game).value) <= 1
        game.play(player.act(game))
    assert game.ending in ("elimination", "deadlock", "limit")
