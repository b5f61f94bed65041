import sys

import numpy as np
import pytest

from quintaquark.arena import benchmark
from quintaquark.baselines import load_player
from quintaquark.baselines.checkpoints import WEIGHTS_FOLDER
from quintaquark.baselines.entrant import Entrant
from quintaquark.games import Batch, Quark, Quinta, UsageError, make_game
from tests.reference.positions import quinta_after

BOT = """
import functools
import numpy as np

class Bot:
    def __init__(self, game, seed, skip=0, label=None):
        self.arguments, self.skip = (game, seed, skip, label), skip

    def reset(self, seed=None):
        pass

    def act(self, game):
        return int(np.flatnonzero(game.legal_mask())[self.skip])

def nothing(game, seed):
    return None

def bare():
    return up

number = 3

def up(observations, masks):
    return np.zeros((len(masks), 32), int)

def make_up(game, seed):
    return up

def make_network(game, seed, **options):
    import torch
    return torch.nn.Conv2d(4, 1, 1)

class Facing:
    def __call__(self, observations, masks, way=0):
        return np.full((len(masks), 32), way)

callable_up = Facing()
method_up = callable_up.__call__
partial_up = functools.partial(callable_up, way=0)

def make_method(game, seed):
    return method_up

def open_up(observations, masks, **options):
    return up(observations, masks)

class Frank(Bot):
    caveats, value_scale = ["It reads a book."], "outcome"

    def assess(self, game):
        return game.legal_mask() / game.legal_mask().sum(), 0.5
"""


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    """`specs_bot.py` in the current folder, which is not on the import path."""
    (tmp_path / "specs_bot.py").write_text(BOT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    yield
    sys.modules.pop("specs_bot", None)


def notation(player, name, plies=12):
    game = make_game(name)
    while game.plies < plies and not game.over:
        game.play(player.act(game))
    return game.notation


@pytest.mark.parametrize("name", ["quinta", "quark"])
@pytest.mark.parametrize("spec", ["random", "novice", "advanced", "advanced,epsilon=0.5"])
def test_a_seed_fixes_a_players_moves(spec, name):
    player = load_player(spec, game=name, seed=1)
    first = notation(player, name)
    assert notation(load_player(spec, game=name, seed=2), name) != first
    player.reset(1)
    assert notation(player, name) == first


@pytest.mark.parametrize("epsilon", [0, 0.25, 1])
@pytest.mark.usefixtures("own_module")
def test_epsilon_is_the_chance_of_a_random_move(epsilon):
    game = quinta_after([(9, 9), (0, 5), (9, 10), (0, 7), (9, 11), (0, 9), (9, 12), (9, 8)])
    classic = load_player(f"advanced,epsilon={epsilon}")
    moves = classic.act_batch(Batch(game, 2000), np.arange(2000))
    assert np.mean(moves != 9 * 19 + 13) == pytest.approx(epsilon, abs=0.03)
    assert game.legal_mask()[moves].all()
    own = load_player(f"specs_bot:Bot,epsilon={epsilon}")
    assert np.mean([own.act(game) != 0 for _ in range(400)]) == pytest.approx(epsilon, abs=0.07)


@pytest.mark.usefixtures("own_module")
def test_a_factory_gets_the_game_the_seed_and_the_options():
    player = load_player("specs_bot:Bot, skip=2, label=two words", game="quark", seed=7)
    assert player.arguments == ("quark", 7, 2, "two words")
    assert load_player(player, "quark") is player


@pytest.mark.parametrize(
    "name", ["callable_up", "method_up", "partial_up", "make_method", "open_up"]
)
@pytest.mark.usefixtures("own_module")
def test_any_callable_of_observations_and_masks_can_be_named(name):
    plain, other = (load_player(f"specs_bot:{one},actions=face", "quark") for one in ("up", name))
    assert notation(other, "quark") == notation(plain, "quark")


@pytest.mark.usefixtures("own_module")
def test_a_factory_that_takes_any_option_does_not_swallow_those_of_its_agent():
    assert load_player("specs_bot:make_network,temperature=1").temperature == 1


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("expert", "unknown player 'expert': use random, novice, advanced"),
        ("", "unknown player"),
        ("runs/missing", "unknown player"),
        ("advanced,0.2", "key=value"),
        ("advanced,depth=3", "depth"),
        ("advanced,epsilon=2", "probability"),
        ("advanced,epsilon=NaN", "probability"),
        ("advanced,epsilon=0.1,epsilon=0.2", "twice"),
        ("advanced,tie_break=last", "tie_break"),
        ("no_such_module:Bot", "No module named"),
        ("specs_bot:Bot,temperature=1", "bad options.*it takes skip, label, epsilon"),
        ("specs_bot:Missing", "no attribute"),
        ("specs_bot:number", "factory"),
        ("specs_bot:bare", r"factory\(game, seed\)"),
        ("specs_bot:nothing", "gives no player"),
        (42, "gives no player"),
    ],
)
@pytest.mark.usefixtures("own_module")
def test_a_bad_spec_names_its_cause(spec, reason):
    with pytest.raises(UsageError, match=reason):
        load_player(spec)


@pytest.mark.parametrize(
    ("spec", "game", "takes"),
    [
        (WEIGHTS_FOLDER / "champion-v1/quinta", "quinta", "temperature, nodes, epsilon"),
        (WEIGHTS_FOLDER / "champion-v0/quark", "quark", "temperature, epsilon"),
        (WEIGHTS_FOLDER / "champion-v2/quark", "quark", "plies, epsilon"),
        ("champion", "quinta", "nodes, epsilon"),
        ("champion", "quark", "plies, epsilon"),
        ("specs_bot:up", "quinta", ".*temperature, observation, nodes, value_scale, epsilon"),
        ("specs_bot:up", "quark", ".*temperature, radius, observation, value_scale, epsilon"),
    ],
)
@pytest.mark.usefixtures("own_module")
def test_a_mistyped_option_is_answered_with_those_that_suit_the_player(spec, game, takes):
    with pytest.raises(UsageError, match=f"it has no node; it takes {takes}$"):
        load_player(f"{spec},node=8", game)


@pytest.mark.parametrize("name", ["up", "make_up"])
@pytest.mark.usefixtures("own_module")
def test_the_line_that_a_refusal_gives_for_an_agent_function_works(name):
    with pytest.raises(UsageError, match=f"use specs_bot:{name},actions=face if"):
        load_player(f"specs_bot:{name}", "quark")
    assert load_player(f"specs_bot:{name},actions=face", "quark").encoding == "face"


@pytest.mark.parametrize("options", ["", ",epsilon=0.1"])
@pytest.mark.usefixtures("own_module")
def test_what_an_object_states_reaches_its_entrant_and_its_results(options):
    entrant = Entrant(f"specs_bot:Frank{options}", Quinta(9))
    assert (entrant.value_scale, entrant.games_at_once) == ("outcome", 1)
    result = benchmark(Quinta(9), f"specs_bot:Frank{options}", "random", games=2)
    assert "It reads a book." in result.to_json()


def test_a_player_refuses_another_game_or_a_finished_one():
    player, finished = load_player("advanced", "quinta"), Quinta()
    finished.forfeit()
    with pytest.raises(UsageError, match="plays quinta, not quark"):
        player.act(Quark())
    with pytest.raises(UsageError, match="the game is over"):
        player.act(finished)


@pytest.mark.parametrize(
    ("source", "spec", "cause"),
    [
        ("def make(game, seed): 1 / 0", "broken_one:make", "failed: ZeroDivisionError"),
        ("raise SystemExit(0)", "broken_two:make", "cannot load.*SystemExit"),
        ("", "builtins:dict", "gives no player"),
        ("", "novice,seed=3", "seed is no option"),
        ("", "~nobody-at-all/run", "unknown player"),
    ],
)
def test_a_factory_that_cannot_make_a_player_is_named(source, spec, cause, tmp_path, monkeypatch):
    if source:
        (tmp_path / f"{spec.partition(':')[0]}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match=cause):
        load_player(spec)


def test_quarks_classic_ai_has_only_random_ties():
    assert load_player("advanced,tie_break=random", "quark").game == "quark"
    with pytest.raises(UsageError, match="tie_break in quark must be one of 'random'"):
        load_player("advanced,tie_break=first", "quark")
