from pathlib import Path

import numpy as np
import pygame
import pytest

from quintaquark.baselines import load_player
from quintaquark.games.analysis import blunders
from quintaquark.games.records import Record, write_records
from quintaquark.viewer.geometry import CONTROLS, TRACK
from tests.viewer.helpers import PATIENCE, Assessor, Scripted, classic_record, quinta_after


@pytest.fixture(params=["quinta", "quark"])
def record(request):
    write_records("game.jsonl", [classic_record(request.param)])
    return classic_record(request.param)


def fully_read(user):
    user.view.library.reader.join(PATIENCE)
    user.wait()
    return user


def test_stepping_and_scrubbing(review, record):
    user, last = review("game.jsonl"), len(record.moves)
    user.press("▶", "▶", "▶", "◀")
    assert (user.game.notation, user.page.scene.tactic) == (record.moves[:2], record.tactics[1])
    user.key("end", "right")
    assert user.game.ending == record.ending
    user.key("home", "left")
    user.point_at(TRACK.center)
    user.post(pygame.MOUSEWHEEL, y=-3)
    assert user.game.plies == 3
    user.drag(TRACK.midright, (TRACK.left + TRACK.width * 7 / last, 0))
    user.point_at(TRACK.midleft)
    assert user.game.plies == 7


def test_autoplay_pauses_and_stops_at_the_end(review, record):
    user = review("game.jsonl")
    user.press("Autoplay")
    user.wait(3)
    user.press("Pause")
    paused = user.game.plies
    user.wait(3)
    assert 0 < paused == user.game.plies
    user.key("space")
    user.wait(len(record.moves))
    assert user.game.over
    assert user.button("Autoplay").enabled


def visited(user, label):
    plies = []
    while user.button(label).enabled:
        user.press(label)
        plies.append(user.game.plies)
    return plies


def test_jumping_between_captures(review, record):
    user, game = review("game.jsonl"), record.replay()
    expected = [p + 1 for p in range(game.plies) if game.at(p).captures != game.at(p + 1).captures]
    assert visited(user, "Capture ▸") == expected != []
    assert visited(user, "◂ Capture") == expected[-2::-1]


@pytest.mark.parametrize("name", ["quinta", "quark"])
def test_jumping_between_blunders(review, name):
    missed_wins = Record.of(quinta_after("K10 A1 L10 A3 M10 A5 N10 A7 T1 A9 T3"))
    record = missed_wins if name == "quinta" else classic_record(name)
    write_records("game.jsonl", [record])
    user, found = review("game.jsonl"), blunders(record.replay())
    assert visited(user, "Blunder ▸") == sorted({blunder.ply + 1 for blunder in found}) != []
    assert found[-1].kind in user.page.notice


def test_playing_on_and_coming_back(review, record):
    user = review("game.jsonl", player="novice")
    user.key("right", "right", "right")
    user.press("Play on")
    assert user.page.scene.players == ("novice", "human")
    user.press("Step")
    user.wait(3)
    assert (user.game.plies, user.game.notation[:3]) == (5, record.moves[:3])
    user.press("Back to review", "Leave")
    user.wait()
    assert user.game.plies == 3
    assert user.page.scene.opinion.tactic


def test_an_agents_probabilities_and_values_are_overlaid(review, record):
    user = review("game.jsonl", player=Assessor())
    user.key("right", "right")
    user.wait()
    scene, shown = user.page.scene, user.look()
    assert np.allclose(scene.opinion.probabilities, Assessor().assess(scene.game).probabilities)
    values = scene.overlay.values[:-1].tolist()
    assert values == [ply / 100 for ply in range(len(record.moves))]
    user.press("Overlay")
    assert user.page.scene.overlay is None
    assert not np.array_equal(user.look()[:, :500], shown[:, :500])


def test_the_classic_ai_shows_its_tactic_and_candidates(review, record):
    user = review("game.jsonl", player="advanced")
    user.key(*["right"] * 14)
    user.wait()
    opinion, (tactic, details) = (
        user.page.scene.opinion,
        load_player("advanced", user.game).explain(user.game),
    )
    assert opinion.tactic == tactic
    if record.game == "quinta":
        assert np.flatnonzero(opinion.probabilities).tolist() == sorted(details)
    else:
        assert opinion.piece_tactics == details


def test_a_player_that_fails_leaves_the_review_working(review, record):
    user = review("game.jsonl", player=Scripted(lambda game: 1 / 0))
    user.wait()
    user.key("right")
    assert "ZeroDivisionError" in user.page.notice
    assert user.game.plies == 1


@pytest.mark.parametrize("path", ["games.jsonl", "games.pgn"])
def test_choosing_a_game(review, path):
    points = [f"{col}{rank}" for col in "AB" for rank in range(1, 16)]
    write_records(path, [Record.of(quinta_after(f"K10 {point}"), (point, "b")) for point in points])
    user = fully_read(review(path, index=2))

    def chosen():
        return points.index(user.page.scene.players[0])

    assert chosen() == 2
    user.press("5  A6 – b")
    user.key("down")
    assert chosen() == 6
    user.point_at(CONTROLS.center)
    user.post(pygame.MOUSEWHEEL, y=-100)
    user.press("29  B15 – b")
    assert chosen() == 29
    user.answer("Go to game", 17)
    assert chosen() == 17
    user.answer("Go to game", 30)
    assert "from 0 to 29" in user.page.dialog.text


def test_a_file_of_both_games_with_a_damaged_end(review):
    write_records("games.jsonl", [classic_record("quinta"), classic_record("quark")])
    with Path("games.jsonl").open("a") as file:
        file.write("{broken\n")
    user = fully_read(review("games.jsonl", player="advanced"))
    assert "line 3" in user.page.dialog.text
    user.key("escape", "down")
    user.wait()
    assert user.game.name == "quark"
    assert user.page.scene.opinion.piece_tactics
