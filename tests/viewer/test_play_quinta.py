import numpy as np
import pygame
import pytest

from quintaquark.baselines import load_player
from quintaquark.games import Quinta
from quintaquark.viewer.geometry import BOARD, CARDS, CONTROLS, HEADER, Grid
from quintaquark.viewer.window.app import TUNES, Speaker, waveform
from tests.viewer.helpers import quinta_after

OFF_THE_BOARD = HEADER.center


def test_one_person_plays_advanced_by_default_and_sees_its_tactic(play):
    user = play("quinta")
    user.place("K10")
    user.wait(3)
    assert user.game.plies == 2
    assert user.page.scene.players == ("human", "advanced")
    assert user.page.scene.tactic == "RANDOM"


@pytest.mark.parametrize("button", [1, 2, 3])
def test_any_mouse_button_places_a_stone(play, button):
    user = play("quinta")
    user.place("K10", button)
    assert user.game.notation == ["K10"]


@pytest.mark.parametrize("pixels", [(500, 360), (1900, 700), (700, 1100)])
@pytest.mark.parametrize("size", [7, 25])
def test_clicks_find_the_corners_at_any_window_size(play, pixels, size):
    user = play(Quinta(size), second="human")
    user.app.display.window.size = pixels
    points = [size * size // 2, 0, size - 1, size * size - size, size * size - 1]
    for point in points:
        user.click(Grid.of(user.game).point(point))
    assert user.game.moves == points
    assert user.look().shape == (*pixels[::-1], 3)


def test_an_illegal_point_is_refused_with_the_reason(play):
    user = play("quinta", second="human")
    user.place("A1")
    assert "centre" in user.page.notice
    user.place("K10 K10")
    assert "occupied" in user.page.notice
    assert user.game.notation == ["K10"]


def test_a_person_cannot_move_for_the_computer(play):
    user = play("quinta")
    user.place("K10 A1")
    assert user.game.notation == ["K10"]


@pytest.mark.parametrize("at", [OFF_THE_BOARD, (BOARD.left + 8, BOARD.centery)])
def test_a_click_off_the_board_lets_the_computer_start_this_game(play, at):
    user = play("quinta")
    user.click((CONTROLS.centerx, CONTROLS.bottom - 60))
    assert user.page.scene.players == ("human", "advanced")
    user.click(at)
    user.wait(2)
    assert user.game.notation == ["K10"]
    user.click(OFF_THE_BOARD)
    assert user.page.scene.players == ("advanced", "human")
    user.press("Reset", "Reset")
    assert user.page.scene.players == ("human", "advanced")


def test_the_number_of_players_changes_in_mid_game(play):
    user = play("quinta")
    user.press("2")
    user.place("K10 K9 L10")
    user.wait()
    assert user.game.plies == 3
    user.press("1")
    assert user.page.scene.players == ("advanced", "human")
    user.place("A1")
    user.wait(2)
    assert user.game.plies == 5
    user.press("0")
    assert user.page.scene.players == ("advanced", "advanced")
    user.click(CARDS[0].center)
    assert user.button("1").chosen


def test_run_halt_and_step_with_no_players(play):
    user = play("quinta")
    user.press("0")
    user.wait(2)
    assert user.game.plies == 0
    user.press("Run")
    user.wait(3)
    user.press("Halt")
    user.wait(2)
    assert user.game.plies == 3
    user.press("Step")
    user.wait(3)
    assert user.game.plies == 4
    user.key("r")
    user.wait(400)
    assert user.game.over


def test_step_shows_what_each_skill_would_do_in_a_position_set_up_by_two(play):
    user, tactics = play("quinta", second="human"), {}
    user.place("K10 A1 L10")
    for skill in ("Novice", "Advanced"):
        expected, candidates = load_player(skill, "quinta").explain(user.game)
        user.press(skill, "Step")
        user.wait(2)
        assert user.game.moves[3] in candidates
        tactics[skill] = user.page.scene.tactic
        assert tactics[skill] == expected
        user.press("Backup")
    assert tactics == {"Novice": "RANDOM", "Advanced": "BLOCK OPEN 2"}


def test_backup_returns_to_the_persons_turn(play):
    user = play("quinta")
    user.place("K10")
    user.wait()
    user.place("A1")
    user.wait()
    user.press("Backup")
    user.wait(2)
    assert user.game.plies == 2


def test_backup_restores_a_captured_pair_and_reopens_a_finished_game(play):
    user = play("quinta", second="human")
    user.place("K10 L10 A1 M10 N10")
    assert user.game.pairs == (1, 0)
    user.key("backspace")
    assert user.game.pairs == (0, 0)
    assert np.count_nonzero(user.game.board) == 4
    user.place("A2 T1 A3 T2 A4 T3 A5")
    assert "White wins" in user.page.notice
    user.press("Backup")
    assert not user.game.over


def test_the_turn_stone_the_stack_and_the_centre_mark_are_drawn(play):
    user = play("quinta", second="human")
    user.app.display.window.size = (976, 688)
    turn_stone, stack = (32, 32), (int(CARDS[0].top) + 100, int(CARDS[0].left) + 32)
    x, y = map(int, user.square(9, 9))
    empty = user.look()
    assert empty[y + 4, x + 4].sum() < empty[y + 8, x + 8].sum() - 100
    assert empty[turn_stone].min() > 200
    user.place("K10 L10 A1 M10 N10")
    assert user.look()[turn_stone].max() < 100
    assert user.look()[stack].max() < 100 < empty[stack].max()


def test_sound_turns_off_and_on(play):
    user, heard = play("quinta", second="human"), []
    user.app.speaker.play = heard.append
    user.place("K10 K10")
    user.press("Sound on")
    user.place("L10 A1 M10")
    user.press("Sound off")
    user.place("N10")
    assert heard == ["move", "refusal", "capture"]


def test_tones_reach_a_device():
    speaker = Speaker()
    speaker.play("end")
    assert pygame.mixer.get_busy()
    for tune, notes in TUNES.items():
        assert speaker.tones[tune].get_length() == pytest.approx(sum(n[1] for n in notes), 0.01)
        assert abs(waveform(tune)).max() > 1000 > abs(waveform(tune)[[0, -1]]).max()


def test_no_sound_device_is_silent(monkeypatch, capfd):
    monkeypatch.setenv("SDL_AUDIODRIVER", "none such")
    Speaker().play("move")
    assert pygame.mixer.get_init() is None
    assert capfd.readouterr().err == ""


def test_the_pointer_shows_a_stone_on_legal_points_only(play):
    user = play(quinta_after("K10"), second="human")
    user.point_at(user.square(9, 9))
    assert user.page.scene.hover is None
    user.point_at(user.square(3, 4))
    assert user.page.scene.hover == (3, 4)
