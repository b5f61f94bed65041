"""What both games' windows share: saves, any player, and thinking in the background."""

from pathlib import Path

import numpy as np
import pygame
import pytest
from numba.core import event

from quintaquark.games import make_game
from quintaquark.games.records import Record, read_records, write_records
from tests.viewer.helpers import PATIENCE, Scripted, Slow, classic_record, quinta_after

both_games = pytest.mark.parametrize("name", ["quinta", "quark"])


def advance(user, plies):
    for _ in range(plies):
        user.press("Step")
        user.wait()


def open_with_a_move(user):
    if user.game.name == "quinta":
        user.place("K10")
    else:
        user.press("Ok", "Ok")


@both_games
def test_save_and_reload_restore_the_game_its_tactic_and_its_seats(play, name):
    user = play(name, second="human")
    advance(user, 3)
    saved = user.page.scene
    user.press("Save", "Save")
    [record] = read_records(f"{name}-save.jsonl")
    assert record.moves == saved.game.notation
    user = play(name)
    user.press("Reload", "Reload")
    assert user.game.notation == record.moves
    assert (user.page.scene.tactic, user.page.scene.players) == (saved.tactic, ("human", "human"))


@pytest.mark.parametrize("path", ["game.jsonl", "my games/é.pgn"])
def test_saving_the_same_game_again_does_not_ask(play, path):
    user = play("quinta", second="human")
    user.place("K10")
    user.answer("Save", path)
    user.place("K9")
    user.key("ctrl+s", "return")
    assert user.page.dialog is None
    assert next(read_records(path)).moves == ["K10", "K9"]


@pytest.mark.parametrize("other", ["another game", "a line backed out of", "a letter"])
def test_saving_over_anything_else_asks_first(play, other):
    user, path = play("quinta", second="human"), Path("quinta-save.jsonl")
    user.place("K10 K9")
    if other == "another game":
        write_records(path, [Record.of(quinta_after("K10"))])
    elif other == "a letter":
        path.write_text("Dear all")
    else:
        user.press("Save", "Save", "Backup")
    user.place("A1")
    before = path.read_bytes()
    user.key("ctrl+s", "return", "return")
    assert path.read_bytes() == before
    user.press("Save", "Save", "Replace")
    assert next(read_records(path)).moves == user.game.notation


@pytest.mark.parametrize("path", ["file/game.jsonl", "folder", "x" * 300 + ".jsonl", "/"])
def test_a_save_that_fails_says_so(play, path):
    Path("file").touch()
    Path("folder").mkdir()
    user = play("quinta")
    user.answer("Save", path)
    user.key("y")
    assert user.page.dialog.title == "That did not work"
    assert sorted(path.name for path in Path().rglob("*")) == ["file", "folder"]


@pytest.mark.parametrize(
    "content",
    [
        None,
        b"",
        b"\x89PNG\r\n\x1a\n\0\0",
        b'{"game": "quinta", "moves": ["K10", "K',
        b'{"game": "quinta", "moves": ["K10", "K10"]}',
        b'{"game": "quark", "moves": []}',
        b'{"game": "quinta", "moves": []}\n' * 2,
        b'{"format": 99, "game": "quinta", "moves": []}',
    ],
)
def test_a_damaged_save_shows_a_message_and_leaves_the_game_alone(play, content):
    if content is not None:
        Path("bad.jsonl").write_bytes(content)
    user = play("quinta", second="human")
    user.place("K10 K9")
    user.answer("Reload", "bad.jsonl")
    assert "bad.jsonl" in user.page.dialog.text
    user.look()
    user.press("Close")
    assert user.game.notation == ["K10", "K9"]


def test_a_save_never_chooses_the_code_that_plays(play):
    write_records("game.jsonl", [Record.of(quinta_after("K10"), ("some.module:factory", "human"))])
    user = play("quinta")
    user.answer("Reload", "game.jsonl")
    assert user.page.scene.players == ("advanced", "human")


@both_games
def test_reset_and_exit_ask_before_losing_a_game(play, name):
    user = play(name, second="human")
    advance(user, 2)
    user.press("Reset", "Cancel", "Exit", "Cancel")
    assert (user.game.plies, user.app.open) == (2, True)
    user.press("Reset", "Reset")
    assert user.game.plies == 0
    user.press("Exit")
    assert not user.app.open


def test_closing_the_window_ends_the_loop(play):
    user = play("quinta")
    pygame.event.post(pygame.Event(pygame.QUIT))
    user.app.run()
    assert not user.app.open


@both_games
def test_about_covers_the_board_until_it_is_closed(play, name):
    user = play(name)
    board = user.look()
    user.press("About")
    user.click(user.square(9, 9))
    assert user.page.dialog.rules
    assert np.mean(user.look() != board) > 0.5
    user.key("escape")
    assert (user.page.dialog, user.game.plies) == (None, 0)


@both_games
@pytest.mark.parametrize("keys", [["backspace"], ["ctrl+n", "y"]])
def test_a_move_that_arrives_after_backup_or_reset_is_dropped(play, name, keys):
    slow = Slow(name)
    user = play(name, second=slow)
    open_with_a_move(user)
    assert slow.started.wait(PATIENCE)
    user.look()
    assert user.page.scene.headline.endswith("…")
    user.key(*keys)
    slow.release.set()
    user.wait(2)
    assert user.game.plies == 0
    open_with_a_move(user)
    user.wait()
    assert user.game.plies == 2


@both_games
def test_any_spec_plays_either_side_and_skill_can_return_to_it(play, name):
    user = play(name, "random", "novice,epsilon=0.5")
    user.press("Advanced")
    assert user.page.scene.players == ("advanced", "advanced")
    user.press("random / novice,epsilon=0.5")
    user.press("Run")
    user.wait(3)
    assert user.game.plies >= 3
    assert user.page.scene.players == ("random", "novice,epsilon=0.5")


def test_the_window_says_when_a_player_is_compiling(play):
    slow = Slow("quinta")

    def compile_and_move(game):
        with event.trigger_event("numba:compile"):
            return slow.act(game)

    user = play("quinta", second=Scripted(compile_and_move))
    user.place("K10")
    assert slow.started.wait(PATIENCE)
    page = user.page
    slow.release.set()
    assert page.scene.headline == "Compiling…"
    assert "scripted is compiling" in page.hint


def test_a_player_is_reset_once_a_game(play):
    player = Scripted(lambda game: int(game.legal_mask().argmax()))
    user = play("quinta", second=player)
    advance(user, 4)
    assert player.resets == 1
    user.press("Reset", "Reset")
    advance(user, 1)
    assert player.resets == 2


@pytest.mark.parametrize(
    ("act", "cause"), [(lambda game: 180, "occupied"), (lambda game: 1 / 0, "ZeroDivisionError")]
)
def test_a_faulty_player_stops_with_a_message_and_the_game_can_go_on(play, act, cause):
    user = play("quinta", second=Scripted(act))
    user.place("K10")
    user.wait(2)
    assert cause in user.page.dialog.text
    user.press("Close", "Novice")
    user.wait()
    assert user.game.plies == 2


@both_games
def test_a_seed_repeats_the_computers_game(play, name):
    games = []
    for seed in (5, 5, 6):
        user = play(make_game(name), "advanced", "advanced", seed)
        user.press("Run")
        user.wait(8)
        games.append(user.game.notation[:8])
    assert games[0] == games[1] != games[2]


@both_games
def test_a_finished_game_reloads_and_backs_up(play, name):
    write_records("over.jsonl", [classic_record(name)])
    user = play(name, second="human")
    user.answer("Reload", "over.jsonl")
    assert user.game.over
    user.look()
    user.key("backspace")
    assert user.game.notation == classic_record(name).moves[:-1]


def test_the_window_redraws_for_the_computers_move_and_then_rests(play):
    user, drawn = play("quinta"), []
    user.app.draw = lambda: drawn.append((user.game.plies, user.page.scene.progress))
    user.place("K10")
    for frame in range(40):
        user.worker.submit(lambda: None).result(PATIENCE)
        user.app.step(frame / 10)
    assert drawn[-1] == (2, 1)
    assert len(drawn) < 15
