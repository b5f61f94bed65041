"""The HTML report of a tournament and of a benchmark."""

import html
import json
import re
import tracemalloc

import pytest

from quintaquark.arena import tournament
from quintaquark.arena.report import page
from quintaquark.baselines.judge import Judge
from quintaquark.games import Quark, Quinta
from quintaquark.games.records import Record, read_records
from tests.arena.support import Faulty


@pytest.fixture(autouse=True)
def _quick_judge(monkeypatch):
    monkeypatch.setattr(page, "JUDGE", "champion-v0")
    monkeypatch.setattr(page, "MAX_JUDGED_PLIES", 1000)


def shown_games(text):
    """By their index."""
    games = json.loads(html.unescape(re.search(r"data-games='(.*?)'", text)[1]))
    return {int(re.match(r"Index (\d+)", game["title"])[1]): game for game in games}


def report_of(start, players, games, folder):
    tournament(start, players, games, out=folder)
    text = (folder / "report.html").read_text(encoding="utf-8")
    return text, list(read_records(folder / "games.jsonl"))


@pytest.mark.parametrize(
    "start", [Quinta(9), Quark(layout="skirmish", max_turns=15)], ids=["quinta", "quark"]
)
def test_games_are_shown_by_their_index_at_their_deciding_move(start, tmp_path, monkeypatch):
    if start.name == "quinta":
        monkeypatch.setattr(page, "JUDGE", "champion,nodes=0")
    text, records = report_of(start, ["novice", "random", "advanced"], 4, tmp_path)
    assert not re.search(r'(src|href)="(?!#|data:)|url\((?!#)|@import', text)
    assert "from 2 distinct openings" in text
    shown, judge = shown_games(text), Judge(page.JUDGE, start)
    assert f"a sample: {len(shown)} of the {len(records)} games" in text
    for index, game in shown.items():
        record = records[index]
        deciding = judge.analyse(record).deciding
        assert (tuple(game["players"]), len(game["boards"])) == (
            record.players,
            len(record.moves) + 1,
        )
        marked = [one["ply"] for one in game["mistakes"] if one["deciding"]]
        assert not deciding or f"<dt>{deciding.kind.capitalize()}</dt>" in text
        assert f"{game['players'][game['side']]}: " in game["title"]
        assert marked == ([deciding.ply] if deciding else [])
        assert game["start"] == (deciding.ply if deciding else len(record.moves))
    assert any(one["deciding"] for game in shown.values() for one in game["mistakes"])
    loss = next(k for k, game in shown.items() if "random: the quickest loss" in game["title"])
    losses = [len(one.moves) for one in records if one.loser == "random"]
    assert (records[loss].loser, len(records[loss].moves)) == ("random", min(losses))


def test_forfeits_stand_at_the_top_and_are_not_judged(tmp_path):
    text, records = report_of(Quinta(9), [Faulty(name="faulty"), "random"], 4, tmp_path)
    top = text.partition("<h2>")[0]
    assert "2 forfeited" in top
    assert "faulty forfeited round 2" in top
    (forfeit,) = (game for k, game in shown_games(text).items() if records[k].ending == "illegal")
    assert forfeit["outcome"].startswith("Black forfeits: RuntimeError")
    assert "values" not in forfeit


def test_the_memory_for_a_game_grows_with_its_length_and_not_with_the_square():
    def peak(turns):
        game = Quark(layout="skirmish", max_turns=turns)
        while not game.over:
            game.play(game.facings * 0 + 1)  # all face right, so the armies never meet
        record = Record.of(game)
        tracemalloc.start()
        page.board_html([page.GameView(record)])
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(page.MAX_JUDGED_PLIES) < 3e6  # a copy for each position would take over 30 MB
