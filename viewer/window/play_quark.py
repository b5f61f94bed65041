"""Playing Quark: turning pieces, and ending the turn with Ok."""

import contextlib
import math
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import platformdirs
from pygame import FRect

from quintaquark.common.files import PathLike, writing
from quintaquark.games import Game, Quark, UsageError
from quintaquark.games.game import Move
from quintaquark.games.quark.layouts import PLAN_TAG
from quintaquark.games.quark.rules import FACINGS
from quintaquark.games.records import Record, write_records
from quintaquark.games.rules import Int8s
from quintaquark.viewer.geometry import BOARD, Grid, Point, Square
from quintaquark.viewer.scene import Button, Column, Page
from quintaquark.viewer.window.play import Click, LiveGame, PlayView
from quintaquark.viewer.window.view import ENTER, LEFT, MIDDLE, RIGHT, View

_TURNS_BY_BUTTON = {LEFT: -1, RIGHT: 1, MIDDLE: 2}
_TURNS_BY_KEY = {"q": -1, "e": 1, "w": 2}
_FACING_KEYS = ("up", "right", "down", "left")
#: A press that strays this far is a drag.
_DRAG_DISTANCE = 10
#: Ok waits this long after the end before it begins a new game.
_CLOSING_SECONDS = 1


class DraftTurn:
    """The rotations that Ok has not yet played."""

    def __init__(self, game: Quark) -> None:
        self.facings = game.facings
        #: The mover's squares.
        self.pieces = {(row, col) for row, col in np.argwhere(game.legal_mask()[..., 1]).tolist()}
        self.selection: set[Square] = set()
        #: The facings before each change.
        self.history: list[Int8s] = []

    def group_of(self, square: Square | None) -> set[Square]:
        """What turns when this square does: the whole selection, if the square is part of it."""
        return self.selection if square in self.selection else self.pieces & {square}

    def rotate(self, squares: Collection[Square], quarter_turns: int) -> None:
        self._set({square: self.facings[square] + quarter_turns for square in squares})

    def face(self, squares: Collection[Square], facing: int) -> None:
        self._set(dict.fromkeys(squares, facing))

    def adopt(self, move: Int8s) -> None:
        self._set({square: move[square] for square in self.pieces})

    def undo(self) -> None:
        self.facings = self.history.pop()

    def _set(self, changes: dict[Square, int]) -> None:
        facings = self.facings.copy()
        for square, facing in changes.items():
            facings[square] = facing % FACINGS
        if not np.array_equal(facings, self.facings):
            self.history.append(self.facings)
            self.facings = facings


class QuarkView(PlayView):
    skill_heading = "SKILL (A RECONSTRUCTION)"

    def __init__(
        self, live: LiveGame, review: Callable[[PlayView], View], opener: View | None = None
    ) -> None:
        self.preview = True
        self._pressed_at: Point | None = None
        super().__init__(live, review, opener)
        live.waiting = live.game.plies == 0

    @staticmethod
    def with_layout(game: Game, layout: PathLike) -> Game:
        rules = game.options
        return Quark(layout=layout, max_turns=rules["max_turns"], at_limit=rules["at_limit"])

    @staticmethod
    def clicked_move(game: Game, draft: Move | None, square: Square, button: int) -> Click | None:
        turn = DraftTurn(cast(Quark, game))
        if square not in turn.pieces:
            return None
        if draft is not None:
            turn.adopt(draft)
        turn.rotate([square], _TURNS_BY_BUTTON[button])
        return Click(turn.facings, complete=False)

    def position_changed(self) -> None:
        self.draft = DraftTurn(cast(Quark, self.game))

    def turn_controls(self, column: Column) -> None:
        live = self.live
        column.heading("TURN")
        text = "Start the game, end your turn, or begin a new game."
        # A key that was held or tapped to hurry the game along must not erase it as it ends.
        over = self.game.over
        ready = self.now >= live.moved_at + _CLOSING_SECONDS if over else not live.computer_to_move
        ok = Button("Ok", self._ok, (ENTER, "space"), text, ready, primary=True, repeats=not over)
        column.row(ok, height=44)
        text = "Take back a rotation or, if there is none, a turn."
        possible = bool(self.draft.history or self.game.plies)
        preview = self.toggle("preview")
        column.row(
            Button("Undo", self._undo, ("backspace", "ctrl+z"), text, possible),
            Button("Preview", preview, ("p",), "Show what Ok will do.", chosen=self.preview),
        )

    def layout_controls(self, column: Column) -> None:
        def ask() -> None:
            text = (
                "New games will start from this saved game, layout file or shipped layout, after "
                "the next launch too. Type standard for the usual start."
            )
            self.ask("Start from", text, self.saves.path, self._start_from)

        text = "Make a saved position the starting layout."
        column.row(Button("Starting layout", ask, ("ctrl+l",), text))

    def hint(self) -> str:
        if self.game.over:
            return "Press V to review the game, or Ok for a new one."
        if self.live.waiting:
            return "Click a strength bar to switch between human and computer. Press Ok to start."
        if not self.live.human_to_move:
            return "Press Ok to let the computer play on, or Step for one turn."
        return (
            "Left click or Q turns a piece left, right click or E right, middle click or W round; "
            "arrow keys point it. Drag to select several. Press Ok to end your turn."
        )

    def _ok(self) -> None:
        if self.game.over:
            self.reset()
        elif self.live.waiting or not self.live.human_to_move:
            self.live.run()
        else:
            self.live.play(self.draft.facings)
            self.moved()

    def _undo(self) -> None:
        if self.draft.history:
            self.draft.undo()
        else:
            self.back_up()

    def reset(self) -> None:
        super().reset()
        self.live.waiting = True

    def _start_from(self, layout: str) -> None:
        start = self.with_layout(self.game, layout)

        def restart() -> None:
            self.live.start = start
            self.reset()
            if layout == "standard" or start.random_start:
                with writing(own_start_file()) as path:
                    path.unlink(missing_ok=True)
            else:
                write_records(own_start_file(), [Record.of(start)])

        self.before_leaving("Start", restart)

    def use_own_start(self) -> None:
        def restart() -> None:
            self.live.start = self.with_layout(self.game, own_start_file())
            self.reset()
            self.notify("This is the start that you last chose. Starting layout changes it.")

        if own_start_file().exists():
            self.attempt(restart)

    def record(self) -> Record:
        if not self.draft.history:
            return super().record()
        future = self.game.copy()
        future.play(self.draft.facings)
        return self.live.record({PLAN_TAG: future.notation[-1]})

    def resume(self, game: Game, record: Record) -> None:
        super().resume(game, record)
        self.live.waiting = False
        # The position is whole without it, so a plan that does not fit is left out.
        with contextlib.suppress(UsageError):
            self.draft.adopt(game.parse_move(record.tags.get(PLAN_TAG, "")))

    def on_press(self, at: Point, button: int) -> None:
        if self.toggled_card(at) or not self.live.human_to_move or not BOARD.collidepoint(at):
            return
        if button == LEFT:
            self._pressed_at = at  # a click or a drag: the release will tell
        else:
            self._click(at, button)

    def on_release(self, at: Point) -> None:
        self.pointer = at
        pressed_at, marquee, self._pressed_at = self._pressed_at, self._marquee(), None
        if pressed_at is None or not self.live.human_to_move:
            return
        if marquee:
            self.draft.selection = self._pieces_within(marquee)
        else:
            self._click(pressed_at, LEFT)

    def _click(self, at: Point, button: int) -> None:
        group = self.draft.group_of(self.square_at(at))
        if group is not self.draft.selection:
            self.draft.selection = set()
        self.draft.rotate(group, _TURNS_BY_BUTTON[button])
        self.live.waiting &= not self.draft.history

    def on_key(self, key: str) -> None:
        if not self.live.human_to_move:
            return
        draft = self.draft
        group = draft.selection or draft.group_of(self.square_at(self.pointer))
        if key in _TURNS_BY_KEY:
            draft.rotate(group, _TURNS_BY_KEY[key])
        elif key in _FACING_KEYS:
            draft.face(group, _FACING_KEYS.index(key))
        elif key in ("a", "ctrl+a", "escape"):
            draft.selection = set() if key == "escape" else set(draft.pieces)
        self.live.waiting &= not self.draft.history

    def _marquee(self) -> FRect | None:
        if self._pressed_at is None or math.dist(self._pressed_at, self.pointer) < _DRAG_DISTANCE:
            return None
        box = FRect(self._pressed_at, (1, 1)).union(FRect(self.pointer, (1, 1)))
        return box.clip(BOARD)

    def _pieces_within(self, box: FRect) -> set[Square]:
        grid = Grid.of(self.game)
        return {square for square in self.draft.pieces if box.colliderect(grid.rect(*square))}

    def page(self) -> Page:
        page = replace(super().page(), pointer_side=None if self.game.over else self.game.mover)
        scene, marquee, square = page.scene, self._marquee(), self.square_at(self.pointer)
        if self.live.waiting:
            scene = replace(scene, headline="Press Ok to start")
        if self.live.human_to_move:
            scene = replace(
                scene,
                plan=self.draft.facings,
                preview=self.preview and not self.live.waiting,
                selection=self._pieces_within(marquee) if marquee else self.draft.selection,
                hover=square if square in self.draft.pieces and not self.dialog else None,
            )
        return replace(page, scene=scene, marquee=marquee)


def own_start_file() -> Path:
    """Holds the Quark start that the user last chose, as a saved game with no moves."""
    return platformdirs.user_config_path("quintaquark", appauthor=False) / "quark-start.jsonl"
