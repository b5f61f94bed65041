"""What both games promise."""

import copy
import json
import pickle

import pytest

from quintaquark.baselines import load_player
from quintaquark.games import UsageError, make_game
from tests.reference.positions import state_of

STARTS = [
    ("quinta", {}),
    ("quinta", {"size": 7, "tournament_rule": True}),
    ("quark", {"max_turns": 12, "at_limit": "adjudicate"}),
    ("quark", {"layout": "skirmish", "mover": 1, "max_turns": 15}),
]


@pytest.fixture(params=STARTS, ids=str)
def game(request):
    """A finished game in which something was captured."""
    name, options = request.param
    player = load_player("advanced,epsilon=0.1", name)
    while True:
        game = make_game(name, **options)
        while not game.over:
            game.play(player.act(game))
        if any(game.captures):
            return game


def test_undo_retraces_every_position(game):
    replay, states = make_game(game.name, **game.options), []
    for move in game.moves:
        states.append(state_of(replay))
        replay.play(move)
    assert state_of(replay) == state_of(game)
    for state in reversed(states):
        game.undo()
        assert state_of(game) == state
    with pytest.raises(UsageError, match="no move to undo"):
        game.undo()


def test_options_and_notation_are_all_that_a_game_is(game):
    name, options, notation = json.loads(json.dumps([game.name, game.options, game.notation]))
    replay = make_game(name, **options)
    for text in notation:
        replay.play(replay.parse_move(text))
    assert state_of(replay) == state_of(game)


@pytest.mark.parametrize(
    "duplicate",
    [lambda game: game.copy(), copy.copy, copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))],
    ids=["method", "copy", "deepcopy", "pickle"],
)
def test_a_copy_goes_on_alone(game, duplicate):
    original = game.at(5)
    twin = duplicate(original)
    for move in game.moves[5:]:
        twin.play(move)
    assert state_of(twin) == state_of(game)
    assert state_of(original) == state_of(game.at(5))


def test_a_finished_game_takes_no_move(game):
    assert not game.legal_mask().any()
    with pytest.raises(ValueError, match="the game is over"):
        game.play(game.moves[-1])


def test_a_forfeit_can_be_undone(game):
    game.undo()
    before = state_of(game)
    game.forfeit()
    assert (game.ending, game.winner) == ("illegal", 1 - game.mover)
    game.undo()
    assert state_of(game) == before


def test_writing_to_the_board_does_not_reach_the_game(game):
    before = state_of(game)
    game.board[:] = 0
    assert state_of(game) == before


def test_unknown_games_and_options_are_named():
    with pytest.raises(UsageError, match="'quinta', 'quark', not 'chess'"):
        make_game("chess")
    with pytest.raises(UsageError, match="no option 'size': its own are board"):
        make_game("quark", size=9)
