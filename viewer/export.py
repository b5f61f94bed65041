"""Pictures with no window: a position as pixels, and a recorded game as a GIF, MP4 or PNG."""

import contextlib
import itertools
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.judge import Analysis, Judge, Mistake
from quintaquark.baselines.specs import Spec
from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike, atomic_path
from quintaquark.games import Game, UsageError
from quintaquark.games.records import Record
from quintaquark.viewer.drawing.canvas import Canvas, Pixels
from quintaquark.viewer.drawing.diagram import render_diagram
from quintaquark.viewer.drawing.page import PAINTERS, draw_frame
from quintaquark.viewer.geometry import FRAME, Square
from quintaquark.viewer.replay import (
    DEFAULT_JUDGE,
    RecordedGame,
    along_line,
    opinion_of,
    reviewed_side,
    value_of,
)
from quintaquark.viewer.scene import Judgement, Line, Overlay, Scene

#: Each picture of an animation, and its seconds on show if it stays longer than a move does.
Frames = Iterator[tuple[Pixels, float]]

_REST_SECONDS, _STEP_SECONDS = 3, 0.7
#: A rest is sent as repeated frames, which become one again. The second input is the palette.
_GIF = "mpdecimate=hi=0:lo=0:frac=0[kept];[kept][1]paletteuse=dither=none"
#: At 30 frames a second, since some video players cannot show only a few.
_H264 = "-c:v libx264 -pix_fmt yuv420p -crf 15 -preset veryfast -r 30 -movflags +faststart"


def render_frame(
    game: Game,
    tactic: str | None = None,
    *,
    agent: int | None = None,
    opponent: str = "opponent",
    turning: Square | None = None,
    sight: tuple[int, int, int] | None = None,
) -> Pixels:
    """Draw a position, as the environments' `rgb_array` mode does.

    Args:
        game: The position.
        tactic: The classic AI's last tactic, to name above the board.
        agent: The agent's side, 0 or 1. Its card is marked, and Quark shows its last turn as well
            as the reply.
        opponent: The name on the other side's card, if there is an agent.
        turning: The `(row, col)` of a Quark piece to ring as the next to be turned.
        sight: The row and column of a Quark piece, and a radius. What it cannot see is dimmed.

    Returns:
        RGB pixels, uint8 of shape `(624, 768, 3)`.
    """
    return _render(Scene(game, tactic, turning=turning, sight=sight).seen_by(agent, opponent))


def _render(scene: Scene, scale: float = 1) -> Pixels:
    canvas = Canvas.blank(FRAME, scale)
    draw_frame(canvas, scene)
    return canvas.pixels()


def save_render(
    record: Record,
    path: PathLike,
    *,
    player: Spec | None = None,
    ply: int | None = None,
    fps: float | None = None,
    scale: float | None = None,
    start: int = 0,
    judge: Spec | None = None,
    index: int | None = None,
    side: int | None = None,
) -> Mistake | None:
    """Write a game as an animation or a picture, whole or not at all.

    Args:
        record: The game.
        path: The file, ending in `.gif`, `.mp4` or `.png`. A PNG of Quinta is a numbered diagram;
            with `player`, and for Quark, it is the last frame.
        player: A player whose view of each position is overlaid.
        ply: Stop after this many moves.
        fps: Moves a second, from 0.1 to 30. By default 2 for Quinta and 6 for Quark.
        scale: Enlargement, from 0.25 to 4. By default 1, or 2 for a PNG.
        start: Begin after this many moves. A diagram leaves their stones unnumbered.
        judge: A player with values, such as "champion". If the game has a loser, the judge's graph
            is shown, and the deciding move with its refutation and the better line.
        index: The game's place in its file, to show with it.
        side: From whose side the graph is drawn. By default that of `player` or of an
            environment's agent, if the record names it, and otherwise the loser's.

    Returns:
        The deciding move, if the judge found one.
    """
    kind = Path(path).suffix.lower()
    if kind not in (".gif", ".mp4", ".png"):
        raise UsageError(f"cannot tell the format of {path}: end its name in .gif, .mp4 or .png")
    replay, painter = RecordedGame(record), PAINTERS[record.game]
    last = replay.plies if ply is None else whole_number("ply", ply, 0, replay.plies)
    plies = range(whole_number("start", start, 0, last), last + 1)
    fps = _within("fps", painter.pace if fps is None else fps, 0.1, 30)
    zoom = _within("scale", (2 if kind == ".png" else 1) if scale is None else scale, 0.25, 4)
    with atomic_path(path) as scratch:
        overlays, analysis = None if player is None else _overlays(player, replay), None
        # Only a game with a loser has a deciding move. A judge that was named is checked anyway.
        if judge is not None and (record.winner is not None or judge != DEFAULT_JUDGE):
            checked = Judge(judge, replay.game)
            analysis = None if record.winner is None else checked.analyse(record)
        deciding = analysis.deciding if analysis else None
        side = reviewed_side(record, player) if side is None else whole_number("side", side, 0, 1)

        def scene(ply: int) -> Scene:
            overlay = overlays[ply] if overlays else None
            plain = replace(replay.scene(ply), overlay=overlay, index=index)
            return _judged(plain, analysis, side) if analysis else plain

        def frames(plies: Iterable[int]) -> Frames:
            for ply in plies:
                for shown, seconds in _with_lines(scene(ply), painter.numbers_lines):
                    yield _render(shown, zoom), seconds or (_REST_SECONDS if ply == last else 0)

        if kind == ".gif":
            # One palette for all frames, so that nothing flickers and only changes are stored.
            sample = {*plies[:: 1 + len(plies) // 3], last, deciding.ply if deciding else last}
            with tempfile.TemporaryDirectory() as folder:
                palette = Path(folder, "palette.png")
                stills = ((pixels, 0) for pixels, _ in frames(sorted(sample.intersection(plies))))
                _ffmpeg(palette, stills, fps, "-vf", "palettegen")
                options = "-i", str(palette), "-lavfi", _GIF, "-final_delay", f"{_REST_SECONDS}00"
                _ffmpeg(scratch, frames(plies), fps, *options)
        elif kind == ".mp4":
            _ffmpeg(scratch, frames(plies), fps, *_H264.split())
        else:
            from PIL import Image

            is_diagram, final = record.game == "quinta" and player is None, scene(last)
            if overlays and final.judgement:  # the deciding move's line would hide the overlay
                final = replace(final, judgement=replace(final.judgement, line=None))
            pixels = render_diagram(final, start, zoom) if is_diagram else _render(final, zoom)
            Image.fromarray(pixels).save(scratch, "PNG", optimize=True, dpi=(300, 300))
    return deciding


def _within(name: str, value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise UsageError(f"{name} must be from {low} to {high}, not {value}")
    return value


def _judged(scene: Scene, analysis: Analysis, side: int) -> Scene:
    game, deciding = scene.game, analysis.deciding
    judgement = Judgement(analysis.judge, side, analysis, analysis.values[game.plies])
    scene = replace(scene, judgement=judgement)
    if deciding is None or deciding.ply != game.plies:
        return scene
    scene = replace(scene, headline=f"{game.side_names[game.mover]}'s deciding move", tactic=None)
    return along_line(scene, Line.of(deciding, game, deciding.is_omission))


def _with_lines(scene: Scene, numbered: bool) -> Iterator[tuple[Scene, float]]:
    """A scene, and its seconds. A mistake's is shown with each line, in steps if not `numbered`."""
    if scene.marked_line is None:
        yield scene, 0
        return
    for better in (False, True):
        line = Line.of(scene.marked_line.mistake, scene.game, better)
        last = 0 if numbered else len(line.moves)
        for step in range(last + 1):
            seconds = _REST_SECONDS if step in (0, last) else _STEP_SECONDS
            yield along_line(scene, replace(line, step=step)), seconds


def _overlays(spec: Spec, replay: RecordedGame) -> list[Overlay]:
    """One for each position."""
    player = Entrant(spec, replay.game)
    opinions = [opinion_of(player, replay.scene(ply).game) for ply in range(replay.plies + 1)]
    values = np.array(list(map(value_of, opinions)))
    return [Overlay(player.name, opinion, values) for opinion in opinions]


def _ffmpeg(path: Path, frames: Frames, fps: float, *options: str) -> None:
    """Frames are sent as they come. imageio-ffmpeg's own writer never reads the exit status."""
    from imageio_ffmpeg import get_ffmpeg_exe

    first = next(frames)
    height, width, _ = first[0].shape
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -"
    arguments = [*f"-y -v error -xerror {source}".split(), *options]
    command = [get_ffmpeg_exe(), *arguments, f"file:{path.absolute()}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin
        with contextlib.suppress(BrokenPipeError):  # it has failed, and says why below
            for pixels, seconds in itertools.chain([first], frames):
                ffmpeg.stdin.writelines([pixels.tobytes()] * max(round(seconds * fps), 1))
        complaint = ffmpeg.communicate()[1].decode(errors="replace").strip()
    if status := ffmpeg.returncode:
        cause = complaint or (signal.strsignal(-status) if status < 0 else f"status {status}")
        raise OSError(f"ffmpeg failed: {cause}")
