import itertools
from types import SimpleNamespace

import gymnasium
import numpy as np
import pygame
import pytest

from quintaquark.games import Quark, Quinta
from quintaquark.viewer import Screen, render_frame
from quintaquark.viewer.drawing import canvas, theme
from quintaquark.viewer.geometry import BOARD, CARDS, Grid
from tests.viewer.helpers import classic_record, quark_with, quinta_after


def pixel(frame, at):
    return tuple(frame[int(at[1]), int(at[0])].tolist())


def square_of(game, row, col, **options):
    rect = pygame.Rect(Grid.of(game).rect(row, col))
    return render_frame(game, **options)[rect.top : rect.bottom, rect.left : rect.right].astype(int)


@pytest.mark.parametrize("game", [Quinta(7), Quinta(), Quinta(25), Quark(), Quark(layout="hunt")])
def test_a_frame_is_a_fresh_array_of_one_size_and_needs_no_display(game):
    frame, again = render_frame(game), render_frame(game)
    assert (frame.shape, frame.dtype, frame.flags.writeable) == ((624, 768, 3), np.uint8, True)
    assert np.array_equal(frame, again)
    assert not np.shares_memory(frame, again)
    assert not pygame.display.get_init()


def test_stones_the_last_move_and_the_winning_row_lie_where_the_board_says():
    game = quinta_after("K10 T1 A19 T2 B19 T3 C19 S1 D19 R1 E19")
    grid, frame, before = Grid.of(game), render_frame(game), render_frame(game.at(10))
    assert min(pixel(frame, grid.centre(9, 9))) > 220
    assert max(pixel(frame, grid.centre(18, 18))) < 90
    assert pixel(before, grid.centre(18, 16)) == theme.STONE_MARK
    assert pixel(frame, grid.centre(0, 1)) == theme.STONE_MARK != pixel(before, grid.centre(0, 1))


def test_the_tactic_is_named_above_the_board():
    changed = render_frame(Quinta(), "MAKE 5") != render_frame(Quinta())
    assert changed[: int(BOARD.top)].any()
    assert not changed[int(BOARD.top) :].any()


def test_a_pieces_white_tip_is_on_the_side_it_faces():
    for piece, (facing, (down, right)) in itertools.product(
        (1, -8), enumerate([(-1, 0), (0, 1), (1, 0), (0, -1)])
    ):
        game = quark_with({(5, 9): piece, (0, 0): -piece}, facings=np.full((16, 16), facing))
        frame, grid = render_frame(game), Grid.of(game)
        assert pixel(frame, grid.centre(5 + 0.35 * down, 9 + 0.35 * right)) == theme.WHITE
        assert pixel(frame, grid.centre(5 - 0.35 * down, 9 - 0.35 * right)) != theme.WHITE


def test_the_sides_differ_in_shape_and_the_strengths_in_lightness():
    red, blue = (
        square_of(quark_with({(5, 9): p, (0, 0): -p}, facings=np.zeros((16, 16), int)), 5, 9)
        for p in (8, -8)
    )
    assert np.count_nonzero((red.mean(-1) > 128) != (blue.mean(-1) > 128)) > 30
    for shades in theme.PIECES:
        assert all(np.diff([sum(shades[strength]) for strength in (1, 2, 4, 8)]) > 60)


def test_quark_shows_the_last_turns_move_and_capture():
    game = quark_with({(8, 8): 8, (7, 8): -4, (3, 3): 1, (0, 0): -1})
    game.play(game.facings)
    assert pixel(render_frame(game), Grid.of(game).centre(7, 8)) == theme.ACCENT
    assert square_of(game, 3, 3).max() > 150 > square_of(game, 3, 5).max()


@pytest.mark.parametrize("agent", [0, 1])
def test_a_badge_marks_the_agents_card(agent):
    frame = render_frame(Quinta(), agent=agent, opponent="advanced")
    badges = [pixel(frame, (card.right - 16, card.top + 26)) for card in CARDS]
    assert [badge == theme.TEXT for badge in badges] == [agent == 0, agent == 1]


def test_an_agents_frame_shows_its_own_turn_as_well_as_the_reply():
    game = quark_with({(8, 8): 8, (7, 8): -4, (3, 3): 1, (0, 0): -1})
    game.play(game.facings)
    game.play(game.facings)
    captured = Grid.of(game).centre(7, 8)
    assert pixel(render_frame(game, agent=0), captured) == theme.ACCENT
    assert pixel(render_frame(game, agent=1), captured) in theme.SQUARES
    for left in ((3, 3), (0, 0)):
        assert square_of(game, *left, agent=0).max() > 150


def test_the_piece_being_turned_is_ringed():
    changed = np.argwhere((render_frame(Quark(), turning=(14, 3)) != render_frame(Quark())).any(-1))
    middle = (changed.min(0) + changed.max(0)) / 2
    assert middle[::-1] == pytest.approx(Grid.of(Quark()).centre(14, 3), abs=1.5)


@pytest.mark.parametrize("name", ["quinta", "quark"])
def test_drawing_leaves_a_game_as_it_was_even_after_a_forfeit(name):
    game = classic_record(name).replay().at(20)
    playing = render_frame(game)
    game.forfeit()
    assert not np.array_equal(render_frame(game), playing)
    assert (game.plies, game.ending) == (20, "illegal")


def test_text_survives_a_quit_of_pygame_and_any_characters():
    render_frame(Quinta(), "before")
    pygame.quit()
    assert canvas.line_of_text("a\0\ud800\n" + "x" * 10**6, 12, theme.TEXT, True, 90).width <= 90


def test_a_screen_waits_out_its_frame_rate(monkeypatch):
    clock = [0.0]
    # For the screen alone: a thread that an earlier test left may sleep too.
    stopped = SimpleNamespace(
        monotonic=lambda: clock[0], sleep=lambda seconds: clock.append(clock.pop() + seconds)
    )
    monkeypatch.setattr("quintaquark.viewer.screen.time", stopped)
    screen = Screen(4)
    for _ in range(5):
        screen.show(Quinta())
    assert clock[0] == pytest.approx(1)
    for col in range(9):
        screen.show(Quark(), turning=(14, col))
    assert clock[0] == pytest.approx(1.25 + 8 / 64)


def test_closing_one_screen_leaves_the_program_and_the_other_running():
    first, second = Screen(1000), Screen(1000)
    first.show(Quinta())
    second.show(Quark())
    pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=first._display.window))
    second.show(Quark())
    first.show(Quinta())
    assert (first.closed, second.closed) == (True, False)
    first.close()
    second.close()


@pytest.mark.parametrize("then", ["show", "close"])
def test_a_screen_outlives_a_quit_of_pygame(then):
    screen = Screen(1000)
    screen.show(Quinta())
    pygame.quit()
    screen.show(Quinta()) if then == "show" else screen.close()
    assert screen.closed


def test_a_teams_frame_can_show_what_one_piece_sees():
    env = gymnasium.make("quintaquark:QuarkTeam-v1", render_mode="rgb_array", radius=2)
    env.reset(seed=0)
    whole, game = env.render(), env.unwrapped.game
    env.metadata["render_piece"] = 5
    seen, grid = env.render(), Grid.of(game)
    row, col = game.square_of(env.unwrapped.side, 5)
    for square in np.ndindex(16, 16):
        x, y = map(int, grid.centre(*square))
        in_view = max(abs(square[0] - row), abs(square[1] - col)) <= 2
        assert np.array_equal(seen[y, x], whole[y, x]) == in_view


def test_the_text_numbers_a_turn_as_the_frame_does():
    game = Quark(max_turns=2)
    for turn in (1, 1, 2, 2):
        assert f"turn {turn} of 2" in str(game)
        game.play(game.facings)
    assert "turn 2 of 2" in str(game)
