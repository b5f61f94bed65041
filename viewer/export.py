"""Pictures with no window: a position as pixels, and a recorded game as a GIF, MP4 or PNG."""

import itertools
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from quintaquark.baselines import load_player
from quintaquark.baselines.player import FAULTS, failure
from quintaquark.baselines.registry import Spec
from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike, atomic_path
from quintaquark.games import Game, UsageError
from quintaquark.games.records import Record
from quintaquark.viewer.drawing.canvas import Canvas, Pixels
from quintaquark.viewer.geometry import FRAME, Square
from quintaquark.viewer.per_game import VIEWERS, painter_for
from quintaquark.viewer.replay import RecordedGame, opinion_of, player_name
from quintaquark.viewer.scene import Overlay, Scene

_FINAL_SECONDS = 3
_VIDEO_RATE = 30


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
) -> None:
    """Write a game as `path`'s extension says: `.gif`, `.mp4` or `.png`.

    A PNG of Quinta is a numbered diagram; with `player`, and for Quark, it is the last frame.
    `player` overlays what that player makes of each position, `ply` stops after so many moves,
    `fps` counts moves a second, and `scale` enlarges the picture: by default 1, or 2 for a PNG.
    """
    kind = Path(path).suffix.lower()
    if kind not in (".gif", ".mp4", ".png"):
        raise UsageError(f"cannot tell the format of {path}: end its name in .gif, .mp4 or .png")
    replay, viewer = RecordedGame(record), VIEWERS[record.game]
    last = replay.plies if ply is None else whole_number("ply", ply, 0, replay.plies)
    fps = _within("fps", viewer.pace if fps is None else fps, 0.1, 30)
    zoom = _within("scale", (2 if kind == ".png" else 1) if scale is None else scale, 0.25, 4)
    overlay = None if player is None else _overlay(player, replay)

    def frame(ply: int) -> Pixels:
        return _render(replay.scene(ply, overlay), zoom)

    with atomic_path(path) as scratch:
        if kind == ".gif":
            _write_gif(scratch, frame, last, fps)
        elif kind == ".mp4":
            _write_mp4(scratch, frame, last, fps)
        elif viewer.diagram and not overlay:
            _write_png(scratch, viewer.diagram(replay.scene(last).game, replay.players, zoom))
        else:
            _write_png(scratch, frame(last))


def _within(name: str, value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise UsageError(f"{name} must be from {low} to {high}, not {value}")
    return value


def _overlay(spec: Spec, replay: RecordedGame) -> Overlay:
    player = load_player(spec, replay.game)
    name = player_name(spec, player)
    try:
        opinions = [opinion_of(player, replay.scene(ply).game) for ply in range(replay.plies + 1)]
    except FAULTS as fault:
        raise failure(name, fault) from fault
    return Overlay(name, opinions)


def _write_png(path: Path, pixels: Pixels) -> None:
    from PIL import Image

    Image.fromarray(pixels).save(path, "PNG", optimize=True, dpi=(300, 300))


def _write_gif(path: Path, frame: Callable[[int], Pixels], last: int, fps: float) -> None:
    from PIL import Image

    # One palette for all frames: nothing flickers, and only what changes is stored.
    sample = np.concatenate([frame(ply) for ply in sorted({0, last // 3, 2 * last // 3, last})])
    palette = Image.fromarray(sample).quantize(255, Image.Quantize.MEDIANCUT)
    images = (
        Image.fromarray(frame(ply)).quantize(palette=palette, dither=Image.Dither.NONE)
        for ply in range(last + 1)
    )
    durations = [round(1000 / fps)] * last + [1000 * _FINAL_SECONDS]
    next(images).save(
        path, "GIF", save_all=True, append_images=images, optimize=True, duration=durations, loop=0
    )


def _write_mp4(path: Path, frame: Callable[[int], Pixels], last: int, fps: float) -> None:
    import imageio_ffmpeg

    height, width, _ = frame(0).shape
    video = imageio_ffmpeg.write_frames(
        str(path.absolute()),
        (width, height),
        fps=fps,
        quality=7,
        macro_block_size=2,
        ffmpeg_log_level="error",
        # Some players cannot show a few frames a second.
        output_params=["-r", str(_VIDEO_RATE), "-preset", "veryfast", "-movflags", "+faststart"],
    )
    video.send(None)
    try:
        for ply in itertools.chain(range(last), [last] * math.ceil(_FINAL_SECONDS * fps)):
            video.send(frame(ply))
    finally:
        video.close()
