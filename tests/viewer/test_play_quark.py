import numpy as np
import pygame
import pytest

from quintaquark.games import Quark
from quintaquark.games.quark.rules import DOWN, LEFT, RIGHT, UP
from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.page import pointer_picture
from quintaquark.viewer.drawing.quark import QuarkPainter, played_diagram
from quintaquark.viewer.geometry import CARDS
from quintaquark.viewer.window.play_quark import own_start_file
from tests.viewer.helpers import quark_with

DUEL = {(8, 8): 8, (8, 9): -4, (0, 0): -1}


def bar(side):
    return CARDS[side].left + 40, CARDS[side].top + 58


def planned(user):
    return user.page.scene.plan


def test_nothing_moves_until_ok_starts_the_game(play):
    user = play("quark", first="advanced")
    user.wait(2)
    assert user.game.plies == 0
    user.press("Ok")
    user.wait(2)
    assert user.game.plies == 1


def test_the_bars_toggle_human_and_computer_at_any_time(play):
    user = play("quark")
    user.click(bar(1))
    assert user.page.scene.players == ("human", "human")
    user.press("Ok", "Ok")
    user.wait()
    assert user.game.plies == 1
    user.click(bar(1))
    user.click(bar(0))
    user.wait(3)
    assert user.game.plies == 4


@pytest.mark.parametrize(
    ("button", "facing", "square"), [(1, LEFT, (8, 7)), (3, RIGHT, (8, 9)), (2, DOWN, (9, 8))]
)
def test_each_mouse_button_rotates_and_ok_ends_the_turn(play, button, facing, square):
    user = play(quark_with({(8, 8): 8, (0, 0): -1}), second="human")
    user.click(user.square(8, 8), button)
    user.press("Ok")
    assert (user.game.board[square], user.game.facings[square]) == (8, facing)


def test_blue_rotates_its_own_pieces_only(play):
    user = play(quark_with(DUEL, mover=1), second="human")
    user.click(user.square(8, 8))
    user.click(user.square(8, 9))
    assert (planned(user)[8, 8], planned(user)[8, 9]) == (UP, RIGHT)


@pytest.mark.parametrize(
    ("key", "facing"), [("q", LEFT), ("e", RIGHT), ("w", DOWN), ("left", LEFT), ("down", DOWN)]
)
def test_keys_turn_the_piece_under_the_pointer(play, key, facing):
    user = play("quark")
    user.point_at(user.square(14, 3))
    user.key(key)
    assert planned(user)[14, 2:5].tolist() == [UP, facing, UP]


@pytest.mark.parametrize(
    ("held", "facing"), [(pygame.KMOD_LSHIFT, RIGHT), (pygame.KMOD_LCTRL, DOWN)]
)
def test_a_modifier_stands_for_another_button(play, held, facing):
    user = play("quark")
    pygame.key.set_mods(held)
    user.click(user.square(14, 3))
    pygame.key.set_mods(0)
    assert planned(user)[14, 3] == facing


def test_a_dragged_selection_rotates_at_once(play):
    user = play("quark")
    user.drag(user.square(15, 4), user.square(0, 2))
    assert user.page.scene.selection == {(row, col) for row in (14, 15) for col in (2, 3, 4)}
    user.click(user.square(14, 3), 3)
    assert np.count_nonzero(planned(user) == RIGHT) == 6
    user.click(user.square(8, 8))
    assert not user.page.scene.selection
    user.key("a", "left")
    assert np.count_nonzero(planned(user) == LEFT) == 32


def test_undo_takes_back_rotations_and_then_turns(play):
    user = play("quark")
    user.press("Ok", "Ok")
    user.wait()
    user.click(user.square(13, 0))
    user.press("Undo")
    assert (user.game.plies, planned(user)[13, 0]) == (2, UP)
    user.press("Undo")
    assert np.array_equal(user.game.board, Quark().board)


def test_the_preview_shows_a_capture_without_playing_it(play):
    user = play(quark_with(DUEL))
    user.app.display.window.size = (976, 688)
    x, y = map(int, user.square(8 - 0.3, 9 + 0.3))
    user.click(user.square(8, 8), 3)
    assert tuple(user.look()[y, x]) == theme.ACCENT
    user.press("Preview")
    assert tuple(user.look()[y, x]) != theme.ACCENT
    assert user.game.board[8, 9] == -4


def test_a_turn_is_animated(play):
    user, frames = play("quark", second="human"), []
    user.press("Ok", "Ok")
    for user.now in (0, 0.15, 1, 2):
        user.app.update(user.now)
        frames.append(user.look())
    same = [np.array_equal(frames[i], frames[i + 1]) for i in range(3)]
    assert same == [False, False, True]


def test_ok_begins_a_new_game_after_the_closing_message(play):
    user = play(quark_with({(8, 8): 8, (7, 8): -4}))
    user.key("return", "return")
    assert "Red wins" in user.page.notice
    user.key("return")
    assert user.game.over
    user.wait()
    user.press("Ok")
    assert (user.game.plies, user.game.board[7, 8]) == (0, -4)


def test_a_held_enter_plays_to_the_end_and_no_further(play):
    user = play(quark_with(DUEL, max_turns=2), second="human")
    for _ in range(12):
        user.key("return", release=False)
        user.wait()
    assert (user.game.plies, user.game.over) == (4, True)


def test_the_preview_leaves_a_piece_just_lost_in_sight(play):
    pieces = {(8, 8): 8, (7, 8): -4, (6, 8): -1}
    user = play(quark_with(pieces), second="human")
    user.app.display.window.size = (976, 688)
    user.press("Ok", "Ok")
    user.wait()
    x, y = map(int, user.square(7, 8))
    assert (user.page.scene.preview, planned(user)[6, 8]) == (True, DOWN)
    assert tuple(user.look()[y, x]) == theme.ACCENT


def test_the_pointer_takes_the_movers_colour(play):
    user = play("quark", second="human")
    assert user.app.pointer_side == 0
    user.press("Ok", "Ok")
    user.look()
    assert user.app.pointer_side == 1
    for side in (0, 1):
        assert pointer_picture(side).get_at((6, 12))[:3] == theme.ARMIES[side]


def test_a_bar_fades_and_the_box_empties_as_pieces_fall(play):
    user = play(quark_with(DUEL), second="human")
    user.app.display.window.size = (976, 688)
    bar_end = (int(CARDS[1].top) + 58, int(CARDS[1].left) + 22)
    first_in_box = (int(CARDS[1].top) + 84, int(CARDS[1].left) + 16)
    before = user.look()
    user.click(user.square(8, 8), 3)
    user.press("Ok")
    after = user.look()
    assert np.ptp(after[bar_end]) < np.ptp(before[bar_end]) / 2
    assert tuple(before[first_in_box]) == theme.PIECES[1][4]
    assert tuple(after[first_in_box]) == theme.RAISED


def test_the_diagrams_show_what_their_captions_say():
    turns = [played_diagram(diagram)[1] for diagram in QuarkPainter.examples.values()]
    assert [len(turn.moved) for turn in turns] == [2, 1, 0, 0, 0, 0, 0, 0, 0]
    assert [len(turn.fallen) for turn in turns] == [0, 0, 0, 0, 0, 1, 1, 1, 3]


def test_a_saved_position_becomes_the_starting_layout(play):
    user = play("quark", second="human")
    user.press("Ok", "Ok", "Ok", "Ok")
    saved = user.game.copy()
    user.answer("Save", "position.jsonl")
    user.answer("Starting layout", "position.jsonl")
    user.press("Ok", "Ok", "Reset", "Reset")
    for start in (user.game, Quark(layout="position.jsonl")):
        assert (start.plies, start.mover) == (0, 1)
        assert np.array_equal(start.board, saved.board)


def test_a_players_own_start_keeps_its_rotations_from_launch_to_launch(play):
    def launch():
        user = play("quark")
        user.view.use_own_start()
        return user

    user = launch()
    user.click(user.square(14, 3), 3)
    user.answer("Save", "mine.jsonl")
    user.answer("Starting layout", "mine.jsonl")
    assert user.game.facings[14, 3] == launch().game.facings[14, 3] == RIGHT
    launch().answer("Starting layout", "standard")
    assert launch().game.facings[14, 3] == UP
    own_start_file().write_text("{damaged")
    user = launch()
    assert "quark-start.jsonl" in user.page.dialog.text
    assert np.array_equal(user.game.board, Quark().board)


def test_each_new_game_deals_another_random_start(play):
    user, again = (play(Quark(layout="random", pieces=5), seed=3) for _ in range(2))
    boards = [user.game.board]
    assert np.array_equal(again.game.board, boards[0])
    again.press("Reset")
    boards.append(again.game.board)
    assert not np.array_equal(*boards)
    assert [np.count_nonzero(board) for board in boards] == [10, 10]


def test_a_bad_layout_leaves_the_game_alone(play):
    user = play("quark", second="human")
    user.press("Ok", "Ok")
    user.answer("Starting layout", "nowhere")
    assert "no layout 'nowhere'" in user.page.dialog.text
    assert user.game.plies == 1


def test_a_save_keeps_rotations_not_yet_played(play):
    user = play("quark")
    user.click(user.square(14, 3), 3)
    user.answer("Save", "half.jsonl")
    user.press("Reset")
    assert planned(user)[14, 3] == UP
    user.answer("Reload", "half.jsonl")
    assert planned(user)[14, 3] == RIGHT
