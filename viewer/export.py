"""Pictures with no window: a position as pixels, and a recorded game as a GIF, MP4 or PNG."""

import contextlib
import functools
import signal
import subprocess
from collections.abc import Callable, Iterable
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
from quintaquark.viewer.geometry import FRAME, Square
from quintaquark.viewer.per_game import VIEWERS, painter_for
from quintaquark.viewer.replay import (
    DEFAULT_JUDGE,
    KEPT_OPINIONS,
    RecordedGame,
    judgement_at,
    opinion_of,
    value_of,
)
from quintaquark.viewer.scene import Opinion, Overlay, Scene

#: Each picture of an animation, and its seconds on show.
Frames = Iterable[tuple[Pixels, float]]

_REST_SECONDS = 3
#: A GIF's transparent colour, which marks the pixels that a frame leaves as they were.
_UNCHANGED = 255
#: At 30 frames a second, since some video players cannot show only a few.
_H264 = "-c:v libx264 -pix_fmt yuv420p -crf 15 -preset veryfast -r 30 -movflags +faststart"


def render_frame(
    game: Game,
    tactic: str | None = None,
    *,
    agent: int | None = None,
    opponent: str = "opponent",
    turning: Square | None = None,
) -> Pixels:
    """Draw a position, as the environments' `rgb_array` mode does.

    Args:
        game: The position.
        tactic: The classic AI's last tactic, to name above the board.
        agent: The agent's side, 0 or 1. Its card is marked, and Quark shows its last turn as well
            as the reply.
        opponent: The name on the other side's card, if there is an agent.
        turning: The `(row, col)` of a Quark piece to ring as the next to be turned.

    Returns:
        RGB pixels, uint8 of shape `(624, 768, 3)`.
    """
    return _render(Scene.of_environment(game, tactic, agent, opponent, turning))


def _render(scene: Scene, scale: float = 1) -> Pixels:
    canvas = Canvas.blank(FRAME, scale)
    painter_for(canvas, scene).draw()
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
            is shown and the deciding move is marked.
        index: The game's place in its file, to show with it.

    Returns:
        The deciding move, if the judge found one.
    """
    kind = Path(path).suffix.lower()
    if kind not in (".gif", ".mp4", ".png"):
        raise UsageError(f"cannot tell the format of {path}: end its name in .gif, .mp4 or .png")
    replay, viewer = RecordedGame(record), VIEWERS[record.game]
    last = replay.plies if ply is None else whole_number("ply", ply, 0, replay.plies)
    plies = range(whole_number("start", start, 0, last), last + 1)
    fps = _within("fps", viewer.pace if fps is None else fps, 0.1, 30)
    zoom = _within("scale", (2 if kind == ".png" else 1) if scale is None else scale, 0.25, 4)
    with atomic_path(path) as scratch:
        overlay = _no_overlay if player is None else _overlay(player, replay)
        analysis = None if judge is None else _analysis(judge, replay)
        deciding = analysis.deciding if analysis else None

        def scene(ply: int) -> Scene:
            plain = replace(replay.scene(ply), overlay=overlay(ply), index=index)
            return _judged(plain, analysis, int(record.winner == 0)) if analysis else plain

        def frame(ply: int) -> Pixels:
            return _render(scene(ply), zoom)

        rests = {last, deciding.ply} if deciding and deciding.ply in plies else {last}
        frames = ((frame(ply), _REST_SECONDS if ply in rests else 1 / fps) for ply in plies)
        if kind == ".gif":
            sample = {plies[len(plies) * third // 3] for third in range(3)} | rests
            _write_gif(scratch, frames, map(frame, sorted(sample)))
        elif kind == ".mp4":
            _write_mp4(scratch, frames, frame(start).shape, fps)
        elif viewer.diagram and player is None:
            _write_png(scratch, viewer.diagram(scene(last), start, zoom))
        else:
            _write_png(scratch, frame(last))
    return deciding


def _within(name: str, value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise UsageError(f"{name} must be from {low} to {high}, not {value}")
    return value


def _analysis(spec: Spec, replay: RecordedGame) -> Analysis | None:
    """Only a game with a loser has a deciding move to look for."""
    if replay.record.winner is None and spec == DEFAULT_JUDGE:
        return None
    judge = Judge(spec, replay.game)
    return None if replay.record.winner is None else judge.analyse(replay.record)


def _judged(scene: Scene, analysis: Analysis, loser: int) -> Scene:
    judgement = judgement_at(scene.game, analysis, loser, filter(None, [analysis.deciding]))
    if judgement.mistake:
        scene = replace(
            scene, headline=f"{scene.game.side_names[loser]}'s deciding move", tactic=None
        )
    return replace(scene, judgement=judgement)


def _no_overlay(ply: int) -> None:
    return None


def _overlay(spec: Spec, replay: RecordedGame) -> Callable[[int], Overlay]:
    player = Entrant(spec, replay.game)

    @functools.lru_cache(KEPT_OPINIONS)
    def opinion_at(ply: int) -> Opinion | None:
        return opinion_of(player, replay.scene(ply).game)

    values = np.array([value_of(opinion_at(ply)) for ply in range(replay.plies + 1)])
    return lambda ply: Overlay(player.name, opinion_at(ply), values)


def _write_png(path: Path, pixels: Pixels) -> None:
    from PIL import Image

    Image.fromarray(pixels).save(path, "PNG", optimize=True, dpi=(300, 300))


def _write_gif(path: Path, frames: Frames, sample: Iterable[Pixels]) -> None:
    """Frame by frame, since Pillow's `save_all` would hold them all in memory.

    All share the palette of `sample`, so nothing flickers and only what changes is stored.
    """
    from PIL import GifImagePlugin, Image

    palette = Image.fromarray(np.concatenate(list(sample))).quantize(_UNCHANGED)
    shown = None
    with path.open("wb") as file:
        for pixels, seconds in frames:
            image = Image.fromarray(pixels).quantize(palette=palette, dither=Image.Dither.NONE)
            indices = np.asarray(image)
            if shown is None:
                image.putpalette(bytes(image.getpalette() or []).ljust(3 * 256, b"\0"))
                file.writelines(GifImagePlugin.getheader(image, info={"loop": 0})[0])
                changed = np.ones(indices.shape, np.bool_)
            else:
                changed = indices != shown
            box = Image.fromarray(changed).getbbox() or (0, 0, 1, 1)
            patch = Image.fromarray(np.where(changed, indices, _UNCHANGED)).crop(box)
            options = {"duration": round(1000 * seconds), "transparency": _UNCHANGED, "disposal": 1}
            file.writelines(GifImagePlugin.getdata(patch, box[:2], **options))
            shown = indices
        file.write(b";")


def _write_mp4(path: Path, frames: Frames, shape: tuple[int, ...], fps: float) -> None:
    """ffmpeg is run directly, since imageio-ffmpeg's writer never reads its exit status."""
    from imageio_ffmpeg import get_ffmpeg_exe

    source = f"-f rawvideo -pix_fmt rgb24 -s {shape[1]}x{shape[0]} -r {fps} -i -"
    arguments = f"-y -v error -xerror {source} {_H264}".split()
    command = [get_ffmpeg_exe(), *arguments, f"file:{path.absolute()}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin
        with contextlib.suppress(BrokenPipeError):  # it has failed, and says why below
            for pixels, seconds in frames:
                ffmpeg.stdin.writelines([pixels.tobytes()] * max(round(seconds * fps), 1))
        complaint = ffmpeg.communicate()[1].decode(errors="replace").strip()
    if status := ffmpeg.returncode:
        cause = complaint or (signal.strsignal(-status) if status < 0 else f"status {status}")
        raise OSError(f"ffmpeg failed: {cause}")
