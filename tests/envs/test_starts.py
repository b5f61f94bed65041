"""Episodes that start from the book of openings, or from a random Quark layout."""

import gymnasium
import numpy as np
import pytest

from quintaquark.baselines.builtin import BuiltinPlayer
from quintaquark.baselines.ladder import RUNGS
from quintaquark.baselines.specs import load_player
from quintaquark.envs import RecordGames, make_aec_env, make_sb3_env
from quintaquark.games import Batch, Quark, Quinta
from quintaquark.games.openings import load_book
from quintaquark.games.records import read_records
from tests.envs.support import SHORT, finish, plain, rollout, vector_rollout
from tests.reference.positions import state_of

every_form = pytest.mark.parametrize("form", ["single", "vector", "sb3", "aec"])
SMALL_QUARK = {"layout": "random", "pieces": 5, "max_turns": 1}


def episodes(form, id, count, **options):
    """The games of so many episodes as they begin. Those of a batch follow an automatic reset."""
    if form in ("single", "aec"):
        env = (gymnasium.make if form == "single" else make_aec_env)(id, **options)
        env.reset(seed=0)
        return [(env.reset(), env.unwrapped.game.copy())[1] for _ in range(count)]
    if form == "sb3":
        envs = make_sb3_env(id, count, 0, max_episode_steps=1, **options)
        envs.reset()
        envs.step(np.zeros((count, *envs.action_space.shape), int))
    else:
        envs = gymnasium.make_vec(id, count, max_episode_steps=1, **options)
        envs.reset(seed=0)
        for _ in range(2):
            envs.step(np.zeros(envs.action_space.shape, int))
    return list(envs.games)


@every_form
def test_openings_are_drawn_evenly_from_the_training_part_of_the_book(form):
    book = {tuple(line) for line in load_book("even", Quinta(9), "training").lines.tolist()}
    games = episodes(form, "Quinta-v0", 300, size=9, openings="even")
    drawn = {tuple(game.moves[:6]) for game in games}
    assert drawn <= book
    assert len(drawn) == pytest.approx(len(book) * (1 - np.exp(-300 / len(book))), rel=0.1)
    assert {game.plies for game in games} == ({6} if form == "aec" else {6, 7})


@every_form
def test_each_episode_is_dealt_a_training_layout(form):
    def boards(games):
        return {game.at(0).board.tobytes() for game in games}

    start = Quark(**SMALL_QUARK, layouts=4)
    few = boards(episodes(form, "Quark-v0", 60, **SMALL_QUARK, layouts=4))
    assert few == boards(start.deal(seed) for seed in range(60))
    assert len(few) == 4
    many = episodes(form, "Quark-v0", 60, **SMALL_QUARK)
    assert len(boards(many)) == 60
    assert all(np.count_nonzero(game.at(0).board) == 10 for game in many)


@pytest.mark.parametrize(
    ("id", "options"), [("Quinta-v0", {"size": 9, "openings": "even"}), ("Quark-v0", SMALL_QUARK)]
)
def test_a_batch_deals_as_single_environments_do(id, options):
    runs = [gymnasium.make_vec(id, 3, mode, **options) for mode in (None, "sync")]
    ours, theirs = ([envs.reset(seed=0), *vector_rollout(envs, 20)] for envs in runs)
    assert plain(ours) == plain(theirs)


@pytest.mark.parametrize(
    ("id", "options", "dealt"),
    [("Quinta-v0", {"size": 9, "openings": "even"}, 6), ("Quark-v0", SMALL_QUARK, 0)],
)
def test_a_record_keeps_the_start(id, options, dealt, tmp_path):
    env, played = RecordGames(gymnasium.make(id, **options), tmp_path / "games.jsonl"), []
    for seed in range(3):
        env.reset(seed=seed)
        finish(env, env.action_space.sample)
        played.append((state_of(env.unwrapped.game), dealt))
    records = read_records(tmp_path / "games.jsonl")
    assert [(state_of(record.replay()), record.opening_plies) for record in records] == played


def test_a_given_position_takes_the_place_of_the_dealt_one():
    env = gymnasium.make("Quark-v0", **SMALL_QUARK)
    env.reset(options={"game": Quark(layout="hunt")})
    assert np.array_equal(env.unwrapped.game.board, Quark(layout="hunt").board)
    env = gymnasium.make("Quinta-v0", size=9, openings="even")
    env.reset(options={"game": Quinta(9)})
    assert env.unwrapped.game.plies == 2


class Outside:
    """A built-in player in disguise, which the episode kernel must wait for."""

    def __init__(self, player):
        self.act, self.reset, self.act_batch = player.act, player.reset, player.act_batch


@pytest.mark.parametrize(("id", "game"), [("Quinta-v0", "quinta"), ("Quark-v0", "quark")])
def test_the_rungs_up_to_advanced_play_their_own_moves_inside_the_kernel(id, game, monkeypatch):
    def moves(opponent):
        env = gymnasium.make(id, opponent=opponent, opening_plies=2, **SHORT[id])
        return plain([result[0] for result in [env.reset(seed=0), *rollout(env, 25)]])

    specs = RUNGS[game][: RUNGS[game].index("advanced") + 1]
    outside = [moves(Outside(load_player(spec, game))) for spec in specs]
    monkeypatch.setattr(BuiltinPlayer, "decide", None)
    monkeypatch.setattr(Batch, "select", None)
    assert [moves(f"ladder,level={level}") for level in range(len(specs))] == outside
