import pickle

import numpy as np
import pytest
import torch

from quintaquark.arena import benchmark
from quintaquark.baselines import load_player
from quintaquark.baselines.checkpoints import ModelConfig
from quintaquark.baselines.judge import Judge
from quintaquark.baselines.networks import build_network
from quintaquark.baselines.quark.lookahead import memory_for
from quintaquark.baselines.quark.networks.risks import GONE, bake
from quintaquark.baselines.quark.risk_player import _choose_turns
from quintaquark.baselines.quark.risk_search import ALL_SLOTS
from quintaquark.baselines.specs import checkpoint_of
from quintaquark.games import Batch, Quark, UsageError
from quintaquark.games.quark.rules import DOWN, LEFT, RIGHT, SLOTS, SQUARES


@pytest.fixture(scope="module")
def champion():
    return load_player("champion-v2", "quark", 0)


def battles(pieces=32, count=6, **options):
    """Positions in which the armies have met."""
    games = Batch(Quark(layout="random", pieces=pieces, **options), count)
    games.reset(seed=1)
    classic = load_player("advanced", "quark")
    for ply in range(13):
        games.play(classic.act_batch(games, np.arange(count) + count * ply))
    return games


def codes(player, games):
    return games.move_codes(player.act_batch(games, np.arange(len(games)))).tolist()


def placed(pieces, **options):
    board = np.zeros((16, 16), int)
    for square, strength in pieces.items():
        board[square] = strength
    return Quark(board, **options)


def test_a_line_follows_from_its_turn_and_is_rated_as_torch_would():
    checkpoint = checkpoint_of("champion-v2", "quark")
    network = build_network(checkpoint.model_config)
    network.load_state_dict({name: torch.tensor(one) for name, one in checkpoint.tensors.items()})
    for game in battles():
        memory = memory_for(bake(checkpoint.tensors, network.width), game.states)
        _choose_turns(*memory, game.states, np.array([0]), 3, ALL_SLOTS, np.array([0]), np.zeros(1))
        line = memory[1][:3]
        squares, living = line["squares"].copy(), line["squares"] != GONE
        with torch.no_grad():
            risks = network(squares, line["kinds"].copy()).sigmoid()
        np.testing.assert_allclose(line["risks"][living], risks, atol=1e-4)
        for ply in (1, 2):
            rows, cols = np.divmod([squares[ply - 1], SQUARES - 1 - squares[ply]], 16)
            steps = abs(rows[0] - rows[1]) + abs(cols[0] - cols[1])
            moves = np.arange(2 * SLOTS) // SLOTS == (game.mover + ply) % 2
            assert (steps <= moves)[living[ply]].all()
            assert (living[ply] <= living[ply - 1]).all()


def test_a_move_depends_on_neither_the_batch_nor_a_pickle(champion):
    games, twin = battles(), pickle.loads(pickle.dumps(champion))
    seeds = np.arange(len(games))
    alone = [twin.act_batch(games.select([slot]), seeds[[slot]])[0] for slot in seeds]
    np.testing.assert_array_equal(champion.act_batch(games, seeds), alone)


@pytest.mark.parametrize(
    ("max_turns", "at_limit", "captures"),
    [(1, "adjudicate", True), (1, "truncate", False), (100, "adjudicate", False)],
)
def test_it_gives_an_eight_for_less_only_to_win_at_the_limit(
    champion, max_turns, at_limit, captures
):
    red, blue = {(8, 8): 8, (15, 0): 2, (15, 1): 1}, {(6, 8): -1, (8, 6): -8, (8, 10): -2}
    game = placed(red | blue, mover=1, max_turns=max_turns, at_limit=at_limit)
    closing_in = np.full((16, 16), DOWN)
    closing_in[8, 6], closing_in[8, 10] = RIGHT, LEFT
    game.play(closing_in)
    game.play(champion.act(game))
    assert bool(game.captures[0]) == captures


def test_a_limit_that_only_truncates_changes_no_move(champion):
    assert codes(champion, battles(max_turns=10)) == codes(champion, battles(max_turns=200))
    late = codes(champion, battles(max_turns=10, at_limit="adjudicate"))
    assert late != codes(champion, battles(max_turns=10))


def test_it_hunts_down_advanced(champion):
    classic = load_player("advanced", "quark", 0)
    for seed in range(4):
        game = Quark(layout="random", pieces=8).deal(seed)
        while not game.over:
            game.play((champion, classic)[game.mover].act(game))
        assert (game.winner, game.ending) == (0, "elimination")


def test_it_beats_the_first_version():
    start = Quark(layout="random", pieces=16, max_turns=80)
    assert benchmark(start, "champion-v2", "champion-v1", games=8, seed=5).score >= 0.75


def test_as_the_judge_it_finds_a_random_turn(champion):
    game = next(iter(battles(16, max_turns=12)))
    opening = game.plies
    while not game.over:
        wild = np.random.default_rng(0).integers(4, size=(16, 16))
        game.play(wild if game.plies == opening + 4 else champion.act(game))
    analysis = Judge(champion, "quark").analyse(game, opening)
    assert analysis.mistakes[0].ply == opening + 4
    assert np.abs(analysis.values).max() <= 1


@pytest.mark.parametrize(("network", "plies"), [("risks", 0), ("risks", 5), ("pieces", 2)])
def test_bad_plies_are_refused(network, plies):
    with pytest.raises(ValueError, match="plies"):
        ModelConfig(game="quark", size=16, encoding="face", network=network, width=8, plies=plies)


def test_plies_sets_how_far_it_looks(champion):
    games = battles()
    players = [load_player(f"champion-v2,plies={plies}", "quark") for plies in range(4)]
    turns = [tuple(codes(player, games)) for player in players]
    assert len(set(turns)) == 4
    assert list(turns[3]) == codes(champion, games)


@pytest.mark.parametrize(
    ("spec", "game", "message"),
    [
        ("champion,plies=5", "quark", "plies must be a whole number from 0 to 4"),
        ("champion,plies=true", "quark", "plies must be a whole number"),
        ("champion-v0,plies=1", "quark", "plies is for Quark's risks networks"),
        ("champion-v1,plies=1", "quinta", "plies is for Quark's risks networks"),
    ],
)
def test_bad_plies_in_a_spec_are_refused(spec, game, message):
    with pytest.raises(UsageError, match=message):
        load_player(spec, game)
