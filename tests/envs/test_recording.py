import gymnasium
import numpy as np
import pytest

from quintaquark.baselines import load_player
from quintaquark.envs import RecordGames
from quintaquark.games.records import read_records
from tests.envs.support import SHORT, every_id, finish, rollout
from tests.reference.positions import quinta_after, state_of


@pytest.fixture
def path(tmp_path):
    return tmp_path / "episodes" / "games.jsonl"


@every_id
@pytest.mark.parametrize("opening_plies", [0, 1, 2])
def test_a_record_replays_its_episode_with_the_opponents_tactics(id, opening_plies, path):
    inner = gymnasium.make(id, opponent="novice", opening_plies=opening_plies, **SHORT[id])
    env, played = RecordGames(inner, path, name="mine"), []
    for seed in range(6):
        env.reset(seed=seed)
        env.action_space.seed(seed)
        finish(env, env.action_space.sample)
        played.append((env.unwrapped.game.copy(), env.unwrapped.side))
    assert {side for _, side in played} == {0, 1}
    for record, (game, side) in zip(read_records(path), played, strict=True):
        assert state_of(record.replay()) == state_of(game)
        assert (record.players[side], record.players[1 - side]) == ("mine", "novice")
        assert record.opening_plies == opening_plies + (id == "Quinta-v0" and opening_plies > 0)
        for ply, tactic in enumerate(record.tactics):
            assert (tactic is not None) == (ply >= record.opening_plies and ply % 2 != side)
            if tactic and id == "Quinta-v0":
                assert tactic == load_player("novice").explain(game.at(ply))[0]


def test_one_in_every_few_is_kept_and_an_abandoned_episode_is_not(path):
    env = RecordGames(gymnasium.make("Quinta-v0"), path, every=3)
    env.reset(seed=0)
    rollout(env, 1)
    for col in range(7):
        env.reset(options={"game": quinta_after([(9, 9), (0, col)])})
        env.step(180)
    kept = [(r.moves[1], r.opening_plies, r.ending) for r in read_records(path)]
    assert kept == [(point, 2, "illegal") for point in ("A19", "D19", "G19")]


def test_environments_share_a_file(path):
    envs = gymnasium.make_vec("Quinta-v0", 3, "sync", wrappers=[lambda env: RecordGames(env, path)])
    envs.reset(seed=0)
    envs.step(np.full(3, 180))
    assert len(list(read_records(path))) == 3


@pytest.mark.parametrize("name", ["games.pgn", "games.jsonl.gz", "notes.txt", "notes.txt/a", "."])
def test_a_file_that_cannot_take_games_is_refused_before_any_is_played(name, tmp_path):
    (tmp_path / "notes.txt").write_text("kept")
    with pytest.raises(ValueError, match=r"cannot (append|write)"):
        RecordGames(gymnasium.make("Quinta-v0"), tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]
