"""What the search players of both games promise."""

import hashlib
import pickle
import signal
import subprocess
import sys
import threading
import time

import gymnasium
import numpy as np
import pytest

from quintaquark.arena import benchmark
from quintaquark.baselines import load_player
from quintaquark.common import threads as workers
from quintaquark.games import Batch, Quark, Quinta, UsageError, make_game
from tests.reference.positions import state_of

CHEAP = "search,nodes=600"
both_games = pytest.mark.parametrize("name", ["quinta", "quark"])


def middle_games(name, count=6):
    games, classic = Batch(make_game(name), count), load_player("advanced", name)
    games.reset(opening_plies=3, seed=1)
    for ply in range(10):
        games.play(classic.act_batch(games, np.arange(count) + 100 * ply))
    assert not games.over.any()
    return games


@both_games
def test_a_move_depends_on_neither_its_batch_nor_the_threads(name, monkeypatch):
    games, player, seeds = middle_games(name), load_player(CHEAP, name), np.arange(6)
    alone = [player.act_batch(games.select([slot]), [slot])[0] for slot in seeds]
    for cores in (1, 4):
        monkeypatch.setattr(workers, "usable_cores", lambda cores=cores: cores)
        assert np.array_equal(player.act_batch(games, seeds), alone)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    ("name", "spec"),
    [
        ("quinta", "search,seconds=60"),
        ("quinta", "search,nodes=100000000"),
        ("quinta", "champion,nodes=500000"),
        ("quark", "search,nodes=30000000"),
    ],
)
def test_ctrl_c_stops_a_long_search_in_every_thread(name, spec, count):
    games = middle_games(name, count)
    if name == "quinta":
        games.reset(opening_plies=1, seed=0)  # nothing is proven this early
    load_player(spec.partition(",")[0] + ",nodes=9", name).act(games[0])  # compiles the kernels
    player, others = load_player(spec, name), set(threading.enumerate())
    ctrl_c = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    handler, started = signal.signal(signal.SIGINT, signal.default_int_handler), time.process_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            ctrl_c.start()  # on a busy machine it may fire before the search has begun
            player.act_batch(games, np.arange(count))
    finally:
        ctrl_c.cancel()
        signal.signal(signal.SIGINT, handler)
    for thread in set(threading.enumerate()) - others:
        thread.join()
    assert time.process_time() - started < 5


def test_a_limit_on_the_cores_holds_until_its_block_ends():
    cores = workers.usable_cores()
    with workers.core_limit(1):
        assert workers.usable_cores() == 1
    assert workers.usable_cores() == cores


@both_games
def test_a_pickled_player_moves_alike_and_the_game_is_left_alone(name):
    game, player = middle_games(name)[0], load_player(CHEAP, name, seed=3)
    before, twin = state_of(game), pickle.loads(pickle.dumps(player))
    assert np.array_equal(player.act(game), twin.act(game))
    assert state_of(game) == before


@both_games
def test_an_assessment_shows_the_next_move(name):
    game, player = middle_games(name)[0], load_player(CHEAP, name)
    probabilities, value = player.assess(game)
    assert probabilities.shape == game.legal_mask().shape
    assert np.array_equal(probabilities.argmax(-1), player.act(game))
    assert -1 < value < 1


@both_games
def test_a_finished_game_in_a_batch_is_passed_over(name):
    games, player = middle_games(name, 2), load_player(CHEAP, name)
    expected = player.act_batch(games, [0, 1])[1]
    games[0].forfeit()
    assert np.array_equal(player.act_batch(games, [0, 1])[1], expected)


@both_games
@pytest.mark.parametrize("budget", ["nodes=1", "seconds=0.01", "nodes=50,seconds=3600"])
def test_any_budget_ends_in_a_legal_move(name, budget):
    game = middle_games(name)[0]
    plies = game.plies
    game.play(load_player(f"search,{budget}", name).act(game))
    assert game.plies == plies + 1


@pytest.mark.parametrize(
    "option",
    ["nodes=0", "nodes=1.5", "nodes=many", "seconds=0", "seconds=NaN", "seconds=true", "depth=3"],
)
def test_a_bad_budget_is_named(option):
    with pytest.raises(UsageError, match=option.partition("=")[0]):
        load_player(f"search,{option}")


def test_it_refuses_another_game_or_too_few_seeds():
    with pytest.raises(UsageError, match="plays quinta, not quark"):
        load_player("search").act_batch(Batch(Quark(), 1), [0])
    with pytest.raises(UsageError, match="expected 2 seeds"):
        load_player("search").act_batch(Batch(Quinta(), 2), [0])


@pytest.mark.parametrize(("name", "games"), [("quinta", 40), ("quark", 6)])
def test_a_small_budget_beats_advanced_and_results_name_the_version(name, games):
    result = benchmark(name, CHEAP, games=games, seed=1)
    assert result.score >= 0.95
    assert result.player == load_player(CHEAP, name).name == "search-v0,nodes=600"
    assert load_player("Search,epsilon=0.1", name).name == "search-v0,epsilon=0.1"


@pytest.mark.parametrize("id", ["Quinta-v0", "Quark-v0"])
def test_as_an_opponent_it_beats_a_random_agent(id):
    env = gymnasium.make(f"quintaquark:{id}", opponent="search,nodes=200")
    _, info = env.reset(seed=0)
    random_player = load_player("random", env.unwrapped.game)
    while "ending" not in info:
        games = Batch(env.unwrapped.game, 1)
        action = games.actions_for(random_player.act_batch(games, games.plies))[0]
        _, reward, _, _, info = env.step(action)
    assert reward == -1
    assert info["ending"] != "illegal"


@pytest.mark.parametrize(
    ("name", "digest"), [("quinta", "b5995d882bd9"), ("quark", "033a00562df7")]
)
def test_version_0_is_frozen(name, digest):
    """If this fails, the change belongs in a new version."""
    game, player = make_game(name), load_player("search-v0", name, seed=0)
    while game.plies < 20 and not game.over:
        game.play(player.act(game))
    assert hashlib.sha256(" ".join(game.notation).encode()).hexdigest()[:12] == digest


def test_the_recursive_kernel_loads_from_the_cache_in_a_new_process():
    script = (
        "from quintaquark.baselines import load_player; from quintaquark.games import Quinta\n"
        f"game = Quinta(); game.play(180); print(load_player({CHEAP!r}).act(game))"
    )
    game = Quinta()
    game.play(180)
    expected = load_player(CHEAP).act(game)
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert int(done.stdout) == expected
    assert "compiling" not in done.stderr
