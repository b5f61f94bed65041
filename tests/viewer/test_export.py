import importlib
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

from quintaquark import viewer
from quintaquark.cli import main
from quintaquark.games import Quinta, UsageError
from quintaquark.games.records import Record, write_records
from quintaquark.viewer import render_frame, save_render
from quintaquark.viewer.drawing.diagram import caption
from quintaquark.viewer.drawing.theme import GOOD_MARK
from quintaquark.viewer.replay import RecordedGame
from quintaquark.viewer.scene import Scene
from tests.arena.support import IGNORED_THREE
from tests.viewer.helpers import Assessor, classic_record, quark_with, quinta_after

both_games = pytest.mark.parametrize("name", ["quinta", "quark"])
SHORT = {"max_turns": 1, "at_limit": "adjudicate"}


def error_against(picture, frame):
    return np.abs(np.asarray(picture, int) - frame).mean()


@both_games
def test_a_gif_has_the_environments_frame_for_each_position(name):
    game = classic_record(name).replay().at(4)
    save_render(Record.of(game), "game.GIF", fps=5)
    with Image.open("game.GIF") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (5, 200)
        for ply in range(5):
            gif.seek(ply)
            assert error_against(gif.convert("RGB"), render_frame(game.at(ply))) < 2.5


def test_an_mp4_plays_at_the_pace_asked_and_rests_on_the_end():
    game = quinta_after("K10 K9 L10 A1")
    save_render(Record.of(game), "-a: b.mp4", fps=4, scale=0.33)
    video = imageio_ffmpeg.read_frames(str(Path("-a: b.mp4").absolute()))
    details = next(video)
    assert (details["size"], details["codec"]) == ((254, 206), "h264")
    assert len(list(video)) / details["fps"] == pytest.approx(4, abs=0.3)


def test_a_gifs_frames_are_not_all_held_in_memory():
    record = classic_record("quark")
    frame = render_frame(record.replay())  # any kernel is compiled before memory is traced
    tracemalloc.start()
    save_render(record, "game.gif", ply=30)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * frame.nbytes


def test_a_gif_plays_a_quark_mistakes_lines_and_keeps_their_colours():
    game = quark_with({(8, 8): 4, (15, 0): 8, (8, 10): -8, (0, 0): -1}, **SHORT)
    for facing in (1, 3):  # the 4 walks up to the 8, which takes it
        game.play(np.full((16, 16), facing))
    deciding = save_render(Record.of(game), "game.gif", judge="champion")
    with Image.open("game.gif") as gif:
        frames = [np.asarray(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(gif)]
    assert len(frames) == 3 + (1 + len(deciding.refutation)) + (1 + len(deciding.line))
    assert (np.abs(frames[deciding.ply] - GOOD_MARK).max(-1) < 20).sum() > 50


def test_a_picture_of_the_deciding_move_keeps_the_overlay():
    record = Record.of(quinta_after(IGNORED_THREE), opening_plies=4)
    for name in ("advanced", "random"):
        save_render(record, f"{name}.png", player=name, ply=5, scale=1, judge="champion,nodes=200")
    boards = [np.asarray(Image.open(f"{name}.png"))[:, :560] for name in ("advanced", "random")]
    assert error_against(*boards)


def test_a_diagram_has_the_deciding_moves_lines_beside_it():
    record = Record.of(quinta_after(IGNORED_THREE), opening_plies=4)
    save_render(record, "plain.png", scale=1)
    save_render(record, "judged.png", scale=1, judge="champion,nodes=200")
    assert Image.open("judged.png").width > 2 * Image.open("plain.png").width
    assert "up to 4, underlined, were dealt" in caption(RecordedGame(record).scene(9))[1]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on a file's size")
@pytest.mark.parametrize("path", ["game.mp4", "game.gif"])
def test_a_full_disk_is_an_error_and_leaves_the_good_file(path):
    import resource

    record, limits = Record.of(quinta_after("K10 K9")), resource.getrlimit(resource.RLIMIT_FSIZE)
    Path(path).write_text("good")
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(UsageError, match=f"cannot write {path}: .*(size limit|too large)"):
            save_render(record, path, scale=0.25)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [(path, "good")]


def test_a_resigned_game_ends_with_its_winner():
    replay = RecordedGame(Record(game="quinta", moves=["K10", "L9"], winner=1))
    assert [replay.scene(ply).headline for ply in (1, 2)] == [None, "Black wins: resignation"]


def test_plain_pygame_is_named_as_the_cause(monkeypatch):
    monkeypatch.delattr("pygame.IS_CE")
    with pytest.raises(UsageError, match="pip uninstall pygame"):
        importlib.reload(viewer)


def test_a_diagram_accounts_for_captured_and_replayed_points():
    game = quinta_after("K10 L10 A1 M10 N10 L10")
    assert [line.replace("\xa0", " ") for line in caption(Scene(game, players=("Ann", "")))] == [
        "White: Ann. White to move. Pairs 1–0.",
        "Captures (dotted if the point stayed empty): 5 takes 2, 4.",
        "Points played again: 2 at 6.",
    ]


@pytest.mark.parametrize("game", [Quinta(7), Quinta(), quinta_after("N13 A1 Z25", size=25)])
def test_a_diagram_is_black_and_white(game):
    save_render(Record.of(game), "game.png", scale=1)
    pixels = np.asarray(Image.open("game.png"))
    assert not np.ptp(pixels, axis=-1).any()
    assert (pixels.min(), np.median(pixels)) == (0, 255)


@both_games
@pytest.mark.parametrize("player", ["advanced", "random", Assessor()])
def test_render_takes_the_overlay(name, player):
    game = classic_record(name).replay().at(6)
    save_render(Record.of(game), "game.png", player=player, scale=1)
    assert error_against(np.asarray(Image.open("game.png"))[:, :560], render_frame(game)[:, :560])


@pytest.mark.parametrize(
    ("path", "options", "cause"),
    [
        ("game.jpg", {}, r"\.gif, \.mp4 or \.png"),
        ("game.gif", {"ply": 999}, "ply"),
        ("game.gif", {"fps": 0}, "fps"),
        ("game.gif", {"scale": float("nan")}, "scale"),
        ("game.gif", {"player": "nobody"}, "unknown player"),
    ],
)
def test_bad_arguments_write_nothing(path, options, cause):
    with pytest.raises(UsageError, match=cause):
        save_render(classic_record("quinta"), path, **options)
    assert not list(Path().iterdir())


@pytest.fixture
def run(monkeypatch, capsys):
    write_records("games.jsonl", [classic_record("quinta"), classic_record("quark")])

    def run(command):
        monkeypatch.setattr(sys, "argv", ["quintaquark", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, capsys.readouterr().err

    return run


def test_the_render_command_picks_a_game(run):
    assert run("render games.jsonl --index 1 --ply 3 --out new/game.png")[0] == 0
    assert Image.open("new/game.png").size == (1536, 1248)


def test_a_render_starts_anywhere_and_rests_on_the_deciding_move(run):
    game = quinta_after(IGNORED_THREE)
    seats = [("mine", "other"), ("other", "mine")]
    write_records("mine.jsonl", [Record.of(game, players, opening_plies=4) for players in seats])
    code, error = run("render mine.jsonl --lost-by mine --start 4 --out game.gif")
    assert code == 0
    assert "Game 1 was decided at move 6 (--ply 5): Ignored open three" in error
    with Image.open("game.gif") as gif:
        durations = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    assert durations == [500, 3000, 3000, 500, 500, 500, 3000]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("render games.jsonl --out a.gif --index 2", "from 0 to 1"),
        ("render missing.jsonl --out a.gif", "missing.jsonl"),
        ("review games.jsonl --index 2", "from 0 to 1"),
        ("review games.jsonl --index -1", "index"),
        ("review games.jsonl --player nobody", "unknown player"),
        ("review games.jsonl --lost-by nobody", "advanced"),
        ("review games.jsonl --judge random", "no values"),
        ("play chess", "quinta"),
        ("play quinta --first nobody", "unknown player"),
        ("play quinta --layout hunt", "only quark"),
        ("play quinta --seed -1", "seed"),
        ("play quark --load games.jsonl", "several games"),
    ],
)
def test_a_mistake_exits_2_with_one_line(run, command, cause):
    code, error = run(command)
    assert (code, error.count("\n")) == (2, 1)
    assert cause in error


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_play_points_to_render():
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER", "XDG_RUNTIME_DIR")
    environment = {key: value for key, value in os.environ.items() if key not in hidden}
    command = [sys.executable, "-c", "from quintaquark.cli import main; main()", "play", "quinta"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout) == (2, "")
    [line] = [line for line in result.stderr.splitlines() if "compiling" not in line]
    assert "quintaquark render" in line
