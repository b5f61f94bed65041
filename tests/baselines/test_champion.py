import pickle
import subprocess
import sys

import numpy as np
import pytest

from quintaquark.arena import benchmark, puzzles
from quintaquark.baselines import load_player
from quintaquark.baselines.checkpoints import WEIGHTS_FOLDER
from quintaquark.games import Batch, Quark, Quinta, UsageError, make_game


def positions(name, plies, count=12):
    games, classic = Batch(make_game(name), count), load_player("advanced", name)
    games.reset(opening_plies=3, seed=plies)
    for ply in range(plies):
        games.play(classic.act_batch(games, np.arange(count) + count * ply))
    return games.select(~games.over)


# Quark's risk network has no policy. tests/train/test_risk.py holds its kernels against torch.
@pytest.mark.parametrize(("name", "version"), [("quinta", "v0"), ("quinta", "v1"), ("quark", "v0")])
@pytest.mark.parametrize("plies", [0, 11, 24])
def test_it_computes_what_torch_does(name, version, plies):
    champion = load_player(f"champion-{version},nodes=0", name)
    network = load_player(WEIGHTS_FOLDER / f"champion-{version}" / name, name)
    for game in positions(name, plies):
        ours, theirs = champion.assess(game), network.assess(game)
        expected, value = theirs.probabilities, theirs.value
        if name == "quinta":  # the kernel leaves out the points far from any stone
            near = expected * (ours.probabilities > 0)
            assert near.sum() > 0.98
            expected = near / near.sum()
        np.testing.assert_allclose(ours.probabilities, expected, atol=1e-4)
        assert ours.value == pytest.approx(value, abs=1e-4)


def test_by_default_it_hurries_in_decided_positions_and_not_in_even_ones():
    managed, plain = load_player("champion-v2"), load_player("champion-v2,nodes=16000")

    def simulations(player, games, row):
        meter = player.work_type.zeros()
        meter["limit"] = player.budget.nodes
        value = player._search(games, row, meter, 0)[1]
        return meter["nodes"][0], abs(value)

    games, hurried, even = positions("quinta", 2), 0, 0
    for row in range(len(games)):
        (spent, value), (usual, _) = (simulations(each, games, row) for each in (managed, plain))
        assert spent <= usual
        if value > 0.65:
            hurried += 1
            assert spent < usual / 2 or spent <= 1300
        even += value < 0.3 and spent > 5000
    assert hurried
    assert even


def test_what_it_remembers_changes_no_move():
    game, champion = Quinta(), load_player("champion,nodes=200")
    while game.plies < 12:
        games, seeds = Batch(game, 1), np.array([game.plies])
        move = champion.act_batch(games, seeds)[0]
        assert move == pickle.loads(pickle.dumps(champion)).act_batch(games, seeds)[0]
        game.play(move)


def test_quarks_champion_beats_search():
    assert benchmark(Quark(max_turns=40), "champion", "search", games=4, seed=5).score >= 0.75


def test_it_solves_every_puzzle():
    champion = load_player("champion")
    assert not [puzzle for puzzle in puzzles(19) if champion.act(puzzle.game) not in puzzle.answers]


def test_quarks_champion_refuses_nodes_and_names_the_option_that_it_has():
    with pytest.raises(UsageError, match="write plies=0"):
        load_player("champion,nodes=0", "quark")


@pytest.mark.parametrize(("name", "bare"), [("quinta", "nodes=0"), ("quark", "plies=0")])
def test_the_bare_policy_beats_advanced_and_results_name_its_version(name, bare):
    result = benchmark(name, f"champion,{bare}", games=40, seed=5)
    assert result.score > 0.8
    assert result.player == f"champion-v2,{bare}"
    assert len(result.weights_hash) == 64


@pytest.mark.parametrize(("size", "tournament_rule"), [(7, True), (9, False), (25, True)])
def test_it_plays_whole_games_on_any_board(size, tournament_rule):
    game = Quinta(size, tournament_rule=tournament_rule)
    result = benchmark(game, "champion,nodes=100", "champion,nodes=0", games=20, opening_plies=1)
    assert not result.forfeits
    assert result.score >= 0.5


def test_it_fills_a_crowded_board():
    champion, rng = load_player("champion,nodes=200"), np.random.default_rng(0)
    for _ in range(30):
        game = Quinta(7)
        while not game.over:
            game.play(rng.choice(np.flatnonzero(game.legal_mask())))
        for _ in range(4):
            game.undo()
        while not game.over:
            game.play(champion.act(game))
        assert game.ending in ("five", "pairs", "full")


def test_a_move_depends_on_neither_the_batch_nor_a_pickle():
    champion, games = load_player("champion,nodes=300"), positions("quinta", 8)
    seeds = np.arange(len(games))
    twin = pickle.loads(pickle.dumps(champion))
    alone = [twin.act_batch(games.select([slot]), seeds[[slot]])[0] for slot in seeds]
    assert champion.act_batch(games, seeds).tolist() == alone


def test_bad_options_are_refused():
    with pytest.raises(UsageError, match="nodes must be a whole number"):
        load_player("champion,nodes=-1")
    with pytest.raises(UsageError, match="has no tree"):
        load_player("champion,nodes=5", "quark")


def test_it_plays_without_torch():
    code = """
import sys
from quintaquark.baselines import load_player
from quintaquark.games import Quark, Quinta
for game in Quinta(), Quark():
    for _ in range(2):
        game.play(load_player("champion", game).act(game))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
