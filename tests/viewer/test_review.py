from pathlib import Path

import numpy as np
import pygame
import pytest

from quintaquark.baselines import load_player
from quintaquark.baselines.judge import Judge
from quintaquark.games.analysis import blunders
from quintaquark.games.records import Record, write_records
from quintaquark.viewer.export import _render
from quintaquark.viewer.geometry import BROWSER, PLOT
from tests.arena.support import IGNORED_THREE
from tests.viewer.helpers import PATIENCE, Assessor, Scripted, classic_record, quinta_after


@pytest.fixture(params=["quinta", "quark"])
def record(request):
    write_records("game.jsonl", [classic_record(request.param)])
    return classic_record(request.param)


def fully_read(user):
    user.view.games.reader.join(PATIENCE)
    user.wait()
    return user


def test_stepping_and_scrubbing(review, record):
    user, last = review("game.jsonl"), len(record.moves)
    user.press("▶", "▶", "▶", "◀")
    assert (user.game.notation, user.page.scene.tactic) == (record.moves[:2], record.tactics[1])
    user.key("end", "right")
    assert user.game.ending == record.ending
    user.key("home", "left")
    user.point_at(PLOT.center)
    user.post(pygame.MOUSEWHEEL, y=-3)
    assert user.game.plies == 3
    user.drag(PLOT.midright, (PLOT.left + PLOT.width * 7 / last, 0))
    user.point_at(PLOT.midleft)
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
    assert found[-1].kind in user.page.hint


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
    user.press("5")
    user.key("down")
    assert chosen() == 6
    user.point_at(BROWSER.center)
    user.post(pygame.MOUSEWHEEL, y=-100)
    user.press("29")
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


@pytest.fixture
def losses():
    """The agent wins game 0 and loses games 1 and 2, whose first four moves were dealt."""
    game = quinta_after(IGNORED_THREE)
    seats = [("agent", "novice"), ("novice", "agent"), ("advanced", "agent")]
    records = [Record.of(game, players, opening_plies=4) for players in seats]
    write_records("games.jsonl", records)
    return Judge("champion", game).analyse(records[1])


def test_one_key_brings_up_the_deciding_move_of_a_lost_game(review, losses):
    user = review("games.jsonl", player="advanced", judge="champion", lost_by="agent")
    user.key("d")  # before the analysis is done
    user.wait(2)
    scene, game = user.page.scene, user.game
    assert (scene.index, game.plies, scene.agent) == (1, 5, 1)
    assert scene.judgement.line.mistake == losses.deciding
    assert scene.judgement.played == game.parse_move("A1")
    assert scene.judgement.best == game.parse_move(losses.deciding.best)
    assert scene.opinion.tactic == "BLOCK OPEN 3"
    marked = user.look()
    user.key("j")
    assert not np.array_equal(user.look()[:, :400], marked[:, :400])


def test_a_variation_follows_the_judge_and_leaves_the_game_alone(review, losses):
    user = review("games.jsonl", index=1, judge="champion")
    user.wait()
    user.key("1", "v", "right")
    assert user.game.notation[5:] == list(losses.deciding.line[:2])
    user.key("left")
    user.place("T19")
    assert user.game.notation[5:] == [losses.deciding.best, "T19"]
    user.key("escape", "right")
    assert user.game.notation == IGNORED_THREE.split()[:6]


def test_the_refutation_is_shown_first_and_can_be_played_out(review, losses):
    user, mistake = review("games.jsonl", index=1, judge="champion"), losses.deciding
    user.wait()
    user.key("d")
    refuted = user.look()
    assert user.page.scene.marked_line.moves == ("A1", *mistake.refutation)
    user.key("tab")
    assert user.page.scene.marked_line.moves == mistake.line
    assert not np.array_equal(user.look()[:, :400], refuted[:, :400])
    user.key("r", *["right"] * len(mistake.refutation))
    user.look()
    assert user.game.notation[6:] == list(mistake.refutation) and user.game.winner == 0
    user.key("v")
    assert user.game.notation[5:] == [mistake.best]


def test_dealt_moves_look_dealt(review):
    game = quinta_after("K10 A1 L10 A3 M10 A5 N10 A7 T1")
    write_records("games.jsonl", [Record.of(game, opening_plies=plies) for plies in (0, 9)])
    chosen, dealt = (review("games.jsonl", index=index) for index in (0, 1))
    assert chosen.view.blunders and not dealt.view.blunders
    scenes = (user.view.replay.scene(9) for user in (chosen, dealt))
    assert not np.array_equal(*(_render(scene)[64:, :560] for scene in scenes))


def test_a_finished_game_opens_in_review_with_one_key(play):
    user = play(quinta_after(IGNORED_THREE).at(8), "advanced", "human")
    assert not user.button("Review").enabled
    user.wait(2)
    user.key("v")
    user.wait(2)
    judgement = user.page.scene.judgement
    assert judgement.deciding and judgement.side == judgement.line.mistake.side == 1
    user.press("Back to play")
    assert user.game.winner == 0 and user.button("Review").enabled


def test_dealt_moves_stay_dealt_when_a_game_is_played_on_and_reviewed(review, losses):
    user = review("games.jsonl", index=1)
    user.key("end", "left", "return", "s")
    user.wait(2)
    user.key("v")
    assert user.view.replay.record.opening_plies == 4 and user.view.replay.game.over


def test_a_click_on_the_graph_snaps_to_a_mistake(review, losses):
    user = review("games.jsonl", judge="champion")
    user.wait()
    user.click((user.view.timeline.x_of(5) + 5, PLOT.centery))
    assert user.page.scene.judgement.deciding


def test_the_list_is_filtered_from_the_agents_side(review, losses):
    user = fully_read(review("games.jsonl"))

    def rows():
        return [(one.label[0], one.detail) for one in user.view.buttons if one.detail]

    assert rows() == [("0", "Won"), ("1", "Lost"), ("2", "Lost")]
    user.press("Lost")
    assert (rows(), user.view.index) == ([("1", "Lost"), ("2", "Lost")], 1)
    user.answer("Find", "ADV")
    assert (rows(), user.view.index) == ([("2", "Lost")], 2)


def test_a_quark_variation_turns_pieces_of_the_played_turn(review):
    write_records("game.jsonl", [record := classic_record("quark")])
    user = review("game.jsonl")
    user.click(user.square(14, 3), button=2)
    user.key("right")
    assert sum(a != b for a, b in zip(user.game.notation[0], record.moves[0], strict=True)) == 1
