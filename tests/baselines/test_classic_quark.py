import numpy as np
import pytest
from hypothesis import given

from quintaquark.baselines import load_player
from quintaquark.games import Batch, Quark
from tests.reference import quark as reference
from tests.reference.positions import examples, pieces_of, quark_from, quark_games
from tests.reference.quark import DOWN, LEFT, RIGHT, UP, Piece

SKILLS = ["novice", "advanced"]


def play_checked(game, skill, player):
    _, tactics = player.explain(game)
    facings = player.act(game)
    reference.check_classic_turn(pieces_of(game), game.mover, skill, facings, tactics)
    game.play(facings)


@pytest.mark.parametrize("skill", SKILLS)
@examples(50)
@given(case=quark_games())
def test_crowded_boards_and_edges_match_the_reference(skill, case):
    game, chance = case
    player = load_player(skill, game, seed=chance.integers(1000))
    while not game.over:
        play_checked(game, skill, player)


def test_a_whole_game_matches_the_reference():
    game, players = Quark(), [load_player(skill, "quark") for skill in SKILLS]
    while not game.over:
        play_checked(game, SKILLS[game.mover], players[game.mover])
    assert (game.winner, game.ending) == (1, "elimination")


HERE = (8, 8)
# The skill, Red's and Blue's strengths by square, and the tactic and facings of Red's piece HERE.
TACTICS = {
    "the least that beats it": ("novice", {HERE: 4, (6, 8): 8}, {(7, 8): 2}, "CAPTURE", {UP}),
    "two together": ("novice", {HERE: 1, (6, 8): 8}, {(7, 8): 8}, "CAPTURE", {UP}),
    "the stronger victim": ("advanced", {HERE: 8}, {(7, 8): 1, (8, 9): 4}, "CAPTURE", {RIGHT}),
    "the nearest enemy": ("novice", {HERE: 4}, {(8, 12): 8, (1, 8): 1}, "ADVANCE", {RIGHT}),
    "the weaker enemy": ("advanced", {HERE: 4}, {(8, 12): 8, (1, 8): 1}, "HUNT", {UP}),
    "no weaker enemy": ("advanced", {HERE: 1}, {(12, 4): 1}, "ADVANCE", {DOWN, LEFT}),
    "out of reach": ("advanced", {HERE: 2}, {(7, 8): 8}, "FLEE", {RIGHT, DOWN, LEFT}),
    "Novice never flees": ("novice", {HERE: 2}, {(7, 8): 8}, "HOLD", {UP}),
    "an equal is no threat": ("advanced", {HERE: 4}, {(7, 8): 4}, "HOLD", {UP}),
    "a claimed square": ("novice", {HERE: 1, (7, 9): 8}, {(7, 4): 1}, "ADVANCE", {LEFT}),
}


@pytest.mark.parametrize("name", TACTICS)
def test_each_tactic_in_a_small_position(name):
    skill, red, blue, tactic, facings = TACTICS[name]
    sides = enumerate([red, blue])
    game = quark_from(
        {at: Piece(side, value) for side, army in sides for at, value in army.items()}
    )
    player = load_player(skill, game)
    assert player.explain(game)[1][HERE] == tactic
    assert {player.act(game)[HERE] for _ in range(40)} == facings


def played_out(red, blue, games=300):
    batch = Batch(Quark(at_limit="adjudicate"), games)
    players, chance = [load_player(spec, "quark") for spec in (red, blue)], np.random.default_rng(0)
    for ply in range(400):
        if batch.over.all():
            break
        batch.play(players[ply % 2].act_batch(batch, chance.integers(2**62, size=games)))
    return batch, np.array([game.ending == "elimination" for game in batch])


def test_results_are_near_the_rules_orientation_figures():
    batch, eliminated = played_out("novice", "random")
    assert (eliminated & (batch.winners == 0)).all()
    assert batch.plies.mean() / 2 == pytest.approx(24, abs=2)
    batch, eliminated = played_out("novice", "advanced")
    assert np.mean(eliminated & (batch.winners == 1)) > 0.97
    batch, eliminated = played_out("advanced", "advanced")
    shares = [np.mean(batch.winners == 0), np.mean(batch.winners == 1), eliminated.mean()]
    assert shares == pytest.approx([0.51, 0.43, 0.41], abs=0.08)
