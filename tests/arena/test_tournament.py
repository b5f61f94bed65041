import csv
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import pytest

from quintaquark.arena import benchmark, tournament
from quintaquark.arena.tournament import TournamentFolder
from quintaquark.baselines import ladder
from quintaquark.common.files import lock_folder
from quintaquark.games import Quark, Quinta, UsageError
from quintaquark.games.analysis import blunders
from quintaquark.games.records import read_records
from quintaquark.train import train
from tests.arena.support import (
    HERE,
    Broken,
    Faulty,
    OneAtATime,
    Unlucky,
    position,
    run_cli,
    untimed,
)
from tests.train.conftest import TINY

FIELD = ["random", "novice", "advanced"]
SHORT_QUARK = Quark(layout="random", pieces=6, max_turns=20)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("cup")
    return tournament("quinta", FIELD, 40, 1, out, anchors=False), out


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_round_robin_is_anchored_and_made_of_benchmarks(finished):
    result, out = finished
    best, middle, worst = result.ratings
    assert (best.player, best.elo, best.interval) == ("advanced", 1000, (1000, 1000))
    assert middle.interval[0] < middle.elo < middle.interval[1] < 1000
    assert (worst.player, worst.mark, worst.losses) == ("random", "lost all", 80)
    score = benchmark("quinta", "novice", "advanced", 40, 1).score
    assert result.cross_table["novice"]["advanced"] == score
    assert result.cross_table["advanced"]["novice"] == pytest.approx(1 - score)
    records = list(read_records(out / "games.jsonl"))
    assert result.games == len(records) == 120
    assert result.first_move.score == pytest.approx(sum(one.winner == 0 for one in records) / 120)
    assert result.distinct_games == len({tuple(one.moves) for one in records})


def test_the_diagnosis_is_that_of_the_recorded_games(finished):
    result, out = finished
    slips, tactics, pairs = Counter(), Counter(), []
    for record in read_records(out / "games.jsonl"):
        if "novice" in record.players:
            side, game = record.players.index("novice"), record.replay()
            slips.update(kind for ply, kind in blunders(game) if ply % 2 == side)
            tactics.update(filter(None, record.tactics[1 - side :: 2]))
            pairs.append(game.pairs[side])
    novice, every = result.diagnosis["novice"], result.diagnosis.values()
    assert novice.events["allowed loss"] == slips["allowed loss"] > 0
    assert novice.events["missed win"] == slips["missed win"]
    assert novice.opponent_tactics == tactics
    assert novice.material[-1] == pytest.approx(sum(pairs) / 80, abs=1e-3)
    made = sum(one.events["double threat"] for one in every)
    assert made == sum(one.events["double threat suffered"] for one in every) > 0


def test_json_csv_and_report_hold_the_same_numbers(finished):
    result, out = finished
    assert (out / "results.json").read_text() == result.to_json()
    page = (out / "report.html").read_text(encoding="utf-8")
    for row, rating in zip(rows(out / "ratings.csv"), result.ratings, strict=True):
        assert (row["player"], float(row["elo"])) == (rating.player, rating.elo)
        assert (float(row["elo_low"]), float(row["elo_high"])) == rating.interval
        assert f"<td>{rating.elo:.0f}" in page
        assert row["conditions"] == result.conditions in page
    assert [float(row["score"]) for row in rows(out / "matches.csv")] == [
        match.score for match in result.matches
    ]
    found = {(row["player"], row["name"]): row["value"] for row in rows(out / "diagnosis.csv")}
    assert int(found["novice", "allowed loss"]) == result.diagnosis["novice"].events["allowed loss"]


def test_names_stay_text_and_forfeits_are_visible(tmp_path):
    name = '=1+1,"<img src=x>$x^$ 名\n'
    result = tournament("quinta", [Faulty(name=name), "random"], 4, out=tmp_path)
    assert {one.player: one.forfeits for one in result.ratings} == {name: 2, "random": 0}
    assert {row["player"] for row in rows(tmp_path / "ratings.csv")} == {
        f"'{name[:-1]}\\n",
        "random",
    }
    tags, text, parser = Counter(), [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.update([tag])
    parser.handle_data = text.append
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert (tags["img"], tags["script"]) == (0, 1)
    assert any(name[:-1] in line and "forfeited round 2" in line for line in text)


def test_a_player_that_keeps_forfeiting_is_unrated_and_moves_no_other_rating(finished):
    result = tournament("quinta", [Broken(), *FIELD], 40, 1, anchors=False)
    broken = result.ratings[-1]
    assert (broken.player, broken.elo, broken.mark, broken.forfeits) == (
        "Broken",
        None,
        "forfeits",
        120,
    )
    assert [(one.elo, one.mark) for one in result.ratings[:-1]] == [
        (one.elo, one.mark) for one in finished[0].ratings
    ]
    assert "120 of 240 games were forfeited" in result.warnings[0]
    assert "Broken forfeited 200 puzzles" in str(result)
    linked_only_by_it = tournament("quinta", [Broken(), *FIELD], 2, gauntlet=True, anchors=False)
    assert [one.player for one in linked_only_by_it.ratings if one.elo is not None] == ["advanced"]


def test_a_rare_forfeit_costs_only_its_pair():
    result = tournament("quinta", [Unlucky(3), "random"], 100, anchors=False)
    assert [(one.player, one.mark, one.forfeits) for one in result.ratings] == [
        ("unlucky", "won all", 1),
        ("random", "lost all", 0),
    ]


def test_rungs_keep_their_published_ratings_under_a_scales_conditions():
    published = dict(zip(ladder.RUNGS["quinta"], ladder.ratings("quinta-small"), strict=True))
    novice = f"ladder-v0,level={ladder.RUNGS['quinta'].index('novice')}"
    field = ["novice,epsilon=0.05", novice, "advanced"]

    def fixed(game=Quinta(9), players=field, openings="even", **options):  # noqa: B008
        result = tournament(game, players, 10, openings=openings, **options)
        return result.scale, {
            one.player: one.elo for one in result.ratings if one.player in result.anchors
        }

    assert fixed() == ("quinta-small", {novice: round(published["novice"], 1), "advanced": 1000})
    assert fixed(anchors=False) == fixed(openings="random") == (None, {"advanced": 1000})
    assert fixed(players=["random,epsilon=0.5", OneAtATime(name="advanced")]) == (
        None,
        {"random,epsilon=0.5": 0},
    )
    small = Quark(layout="random", pieces=8)
    assert fixed(small, ["novice", "advanced"], None)[0] == "quark-small"
    assert fixed(small, ["novice", "advanced"], None, opening_plies=2)[0] is None


def test_a_folder_knows_its_start_even_if_the_first_release_began_it(tmp_path, monkeypatch):
    monkeypatch.setattr(TournamentFolder, "publish", lambda *_: None)

    def play(moves):
        return tournament(position(moves), ["novice", "advanced"], 4, out=tmp_path, opening_plies=0)

    first = play("K10 L10")
    with pytest.raises(UsageError, match="start_moves"):
        play("K10 A1")
    settings = json.loads((tmp_path / "tournament.json").read_text())
    del settings["start_moves"]
    (tmp_path / "tournament.json").write_text(json.dumps(settings))
    with pytest.raises(UsageError, match="game 1: it is not the one"):
        play("K10 A1")
    assert untimed(play("K10 L10")) == untimed(first)


def test_a_released_tournament_goes_on_under_the_defaults_that_it_began_with(tmp_path, monkeypatch):
    monkeypatch.setattr(TournamentFolder, "publish", lambda *_: None)
    zipped = Path(__file__).parents[1] / "data/released/quinta-policy.zip"
    field = [zipped, "champion-v1,nodes=0"]
    whole = tournament(Quinta(9), field, 4, out=tmp_path, openings="random")
    settings = json.loads((tmp_path / "tournament.json").read_text()) | {"version": "0.0.1"}
    del settings["source_hashes"]
    settings["weights_hashes"][0] = hashlib.sha256(zipped.read_bytes()).hexdigest()
    (tmp_path / "tournament.json").write_text(json.dumps(settings))
    (tmp_path / "games.jsonl").write_text(
        (tmp_path / "games.jsonl").read_text().split("\n")[0] + "\n"
    )
    resumed = tournament(Quinta(9), [zipped, "champion,nodes=0"], 4, out=tmp_path)
    assert untimed(resumed) == untimed(whole)
    assert len(list(read_records(tmp_path))) == 4


def test_an_edit_to_a_players_code_is_refused_and_one_beside_it_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(TournamentFolder, "publish", lambda *_: None)
    monkeypatch.syspath_prepend(tmp_path)
    bot = (
        "from edited_skill import SKILL\nfrom quintaquark.baselines import load_player\n"
        "def make(game, seed):\n    return helper(game)\n"
        "def helper(game):\n    return load_player(SKILL, game)\n"
    )

    def play(bot=bot, skill="novice"):
        (tmp_path / "edited_bot.py").write_text(bot)
        (tmp_path / "edited_skill.py").write_text(f"SKILL = {skill!r}")
        return tournament(Quinta(9), ["edited_bot:make", "random"], 2, out=tmp_path / "cup")

    assert untimed(play()) == untimed(play(bot + "# a remark\nclass Another: ...\n"))
    for edit in ({"skill": "advanced"}, {"bot": bot.replace("(SKILL,", "('random',")}):
        with pytest.raises(UsageError, match="code has changed"):
            play(**edit)


def test_a_gauntlet_leaves_the_field_apart(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = (
        "tournament quark novice random novice,epsilon=0.5 --gauntlet --games 4 --set max_turns=30"
    )
    code, out, _ = run_cli(capsys, *command.split())
    (folder,) = Path("runs").iterdir()
    result = json.loads((folder / "results.json").read_text())
    assert (code, result["games"], result["anchor"]) == (0, 8, "novice")
    assert list(result["cross_table"]["random"]) == ["novice"]
    assert result["diagnosis"]["novice"]["material"][0] == 120
    assert "Enter advanced" in out
    assert str(folder / "report.html") in out


def test_a_run_enters_its_checkpoints_with_their_hashes_and_curves(tmp_path):
    run, out = tmp_path / "run", tmp_path / "cup"
    train("quinta", run, settings=TINY, quiet=True)
    early, late = sorted((run / "checkpoints").iterdir())
    result = tournament("quinta", [run, "advanced"], 2, out=out, checkpoints=True)
    hashes = {one.player: one.weights_hash for one in result.ratings}
    assert set(hashes) == {str(early), str(late), "advanced"}
    assert len(set(hashes.values())) == 3
    page = (out / "report.html").read_text(encoding="utf-8")
    for text in (f"run@{int(late.name)}", "Elo of the checkpoint", "score during training"):
        assert text in page
    shutil.copytree(late, early, dirs_exist_ok=True)
    with pytest.raises(UsageError, match="weights_hashes"):
        tournament("quinta", [run, "advanced"], 2, out=out, checkpoints=True)


@pytest.mark.parametrize("game", ["quinta", SHORT_QUARK], ids=["quinta", "quark"])
def test_it_resumes_to_the_same_result_wherever_it_was_cut(game, tmp_path, monkeypatch):
    monkeypatch.setattr(TournamentFolder, "publish", lambda *_: None)
    expected = untimed(tournament(game, FIELD, 20, out=tmp_path))
    whole = (tmp_path / "games.jsonl").read_bytes()
    line_end = whole.index(b"\n", len(whole) // 2)
    for size in (0, 3, len(whole) // 7, line_end, line_end + 1, len(whole) - 9, len(whole)):
        (tmp_path / "games.jsonl").write_bytes(whole[:size])
        (tmp_path / "clocks.json").write_text("[{")
        assert untimed(tournament(game, FIELD, 20, out=tmp_path)) == expected
        assert (tmp_path / "games.jsonl").read_bytes() == whole


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_a_killed_tournament_has_saved_its_games_and_freed_its_folder(tmp_path):
    players = [f"{HERE}:Doomed", "advanced"]
    script = (
        f"import sys, quintaquark.arena as a; a.tournament('quinta', {players}, 8, 0, sys.argv[1])"
    )
    killed = subprocess.run(
        [sys.executable, "-c", script, tmp_path],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"DIE_AT_GAME": "6"},
    )
    assert killed.returncode == -signal.SIGKILL
    assert len(list(read_records(tmp_path / "games.jsonl"))) == 5
    resumed = tournament("quinta", players, 8, 0, tmp_path)
    assert untimed(resumed) == untimed(tournament("quinta", players, 8))


def test_a_folder_in_use_or_with_other_contents_is_left_alone(finished, tmp_path):
    out = shutil.copytree(finished[1], tmp_path / "cup")
    lines = (out / "games.jsonl").read_text().splitlines(keepends=True)

    def refused(cause, seed=1):
        before = {path: path.read_bytes() for path in out.glob("[a-z]*")}
        with pytest.raises(UsageError, match=cause):
            tournament("quinta", FIELD, 40, seed, out)
        assert {path: path.read_bytes() for path in out.glob("[a-z]*")} == before

    with lock_folder(out):
        refused("another run is writing")
    refused("seed: 1, not 2", seed=2)
    (out / "games.jsonl").write_text("".join(lines[:3] + lines[4:]))
    refused("game 4: it is not the one")
    (out / "tournament.json").write_text('{"format": 2}')
    refused("format 2")
    (out / "tournament.json").unlink()
    refused("no tournament.json")
