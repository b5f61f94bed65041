"""Playing Quark."""

import contextlib
import math
from dataclasses import replace
from typing import cast

from pygame import FRect

from quintaquark.common.files import PathLike
from quintaquark.games import Game, Quark, UsageError
from quintaquark.games.records import Record
from quintaquark.viewer.geometry import BOARD, Grid, Point, Square
from quintaquark.viewer.page import Button, Column, Page
from quintaquark.viewer.window.match import Match
from quintaquark.viewer.window.plan import Plan
from quintaquark.viewer.window.play import PlayView
from quintaquark.viewer.window.view import ENTER, LEFT, MIDDLE, RIGHT, View

_TURNS_BY_BUTTON = {LEFT: -1, RIGHT: 1, MIDDLE: 2}
_TURNS_BY_KEY = {"q": -1, "e": 1, "w": 2}
_FACING_KEYS = ("up", "right", "down", "left")
#: A press that strays this far is a drag.
_DRAG_DISTANCE = 10
#: In a save, the rotations that Ok has not yet played.
_PLAN_TAG = "Plan"


def with_layout(game: Game, layout: PathLike) -> Quark:
    """A new game under the same rules, from a layout or a saved position."""
    if not isinstance(game, Quark):
        raise UsageError(f"only quark has layouts: to go on with a game of {game.name}, use --load")
    return Quark(layout=layout, max_turns=game.max_turns, at_limit=game.options["at_limit"])


class QuarkView(PlayView):
    skill_heading = "SKILL (A RECONSTRUCTION)"

    def __init__(self, match: Match, opener: View | None = None) -> None:
        self.preview = True
        self._pressed_at: Point | None = None
        super().__init__(match, opener)
        match.waiting = match.game.plies == 0

    def position_changed(self) -> None:
        self.plan = Plan(cast(Quark, self.game))

    def turn_controls(self, column: Column) -> None:
        match = self.match
        column.heading("TURN")
        text = "Start the game, end your turn, or begin a new game."
        ready = not match.computer_to_move
        column.row(Button("Ok", self._ok, (ENTER, "space"), text, ready, primary=True), height=44)
        text = "Take back a rotation or, if there is none, a turn."
        possible = bool(self.plan.history or self.game.plies)
        column.row(
            Button("Undo", self._undo, ("backspace", "ctrl+z"), text, possible),
            Button(
                "Preview",
                self._toggle_preview,
                ("p",),
                "Show what Ok will do.",
                chosen=self.preview,
            ),
        )

    def layout_controls(self, column: Column) -> None:
        def ask() -> None:
            text = "New games will start from this saved game, layout file or shipped layout."
            self.ask("Start from", text, self.saves.path, self._start_from)

        text = "Make a saved position the starting layout."
        column.row(Button("Starting layout", ask, ("ctrl+l",), text))

    def hint(self) -> str:
        if self.game.over:
            return "Press Ok for a new game."
        if self.match.waiting:
            return "Click a strength bar to switch between human and computer. Press Ok to start."
        if not self.match.human_to_move:
            return "Press Ok to let the computer play on, or Step for one turn."
        return (
            "Left click or Q turns a piece left, right click or E right, middle click or W round; "
            "arrow keys point it. Drag to select several. Press Ok to end your turn."
        )

    def _ok(self) -> None:
        if self.game.over:
            self.reset()
        elif self.match.waiting or not self.match.human_to_move:
            self.match.run()
        else:
            captures = self.game.captures
            self.match.play(self.plan.facings)
            self.moved(captures)

    def _undo(self) -> None:
        if self.plan.history:
            self.plan.undo()
        else:
            self.back_up()

    def _toggle_preview(self) -> None:
        self.preview = not self.preview

    def reset(self) -> None:
        super().reset()
        self.match.waiting = True

    def _start_from(self, layout: str) -> None:
        start = with_layout(self.game, layout)

        def restart() -> None:
            self.match.start = start
            self.reset()

        self.before_leaving("Start", restart)

    def record(self) -> Record:
        if not self.plan.history:
            return super().record()
        future = self.game.copy()
        future.play(self.plan.facings)
        return self.match.record({_PLAN_TAG: future.notation[-1]})

    def resume(self, game: Game, record: Record) -> None:
        super().resume(game, record)
        self.match.waiting = False
        # The position is whole without it, so a plan that does not fit is left out.
        with contextlib.suppress(UsageError):
            self.plan.adopt(game.parse_move(record.tags.get(_PLAN_TAG, "")))

    def on_press(self, at: Point, button: int) -> None:
        if self.toggled_card(at) or not self.match.human_to_move or not BOARD.collidepoint(at):
            return
        if button == LEFT:
            self._pressed_at = at  # a click or a drag: the release will tell
        else:
            self._click(at, button)

    def on_release(self, at: Point) -> None:
        self.pointer = at
        pressed_at, marquee, self._pressed_at = self._pressed_at, self._marquee(), None
        if pressed_at is None or not self.match.human_to_move:
            return
        if marquee:
            self.plan.selection = self._pieces_within(marquee)
        else:
            self._click(pressed_at, LEFT)

    def _click(self, at: Point, button: int) -> None:
        group = self.plan.group_of(self.square_at(at))
        if group is not self.plan.selection:
            self.plan.selection = set()
        self.plan.rotate(group, _TURNS_BY_BUTTON[button])
        self._start_if_turned()

    def on_key(self, key: str) -> None:
        if not self.match.human_to_move:
            return
        plan = self.plan
        group = plan.selection or plan.group_of(self.square_at(self.pointer))
        if key in _TURNS_BY_KEY:
            plan.rotate(group, _TURNS_BY_KEY[key])
        elif key in _FACING_KEYS:
            plan.face(group, _FACING_KEYS.index(key))
        elif key in ("a", "ctrl+a", "escape"):
            plan.selection = set() if key == "escape" else set(plan.pieces)
        self._start_if_turned()

    def _start_if_turned(self) -> None:
        if self.plan.history:
            self.match.waiting = False

    def _marquee(self) -> FRect | None:
        if self._pressed_at is None or math.dist(self._pressed_at, self.pointer) < _DRAG_DISTANCE:
            return None
        box = FRect(self._pressed_at, (1, 1)).union(FRect(self.pointer, (1, 1)))
        return box.clip(BOARD)

    def _pieces_within(self, box: FRect) -> set[Square]:
        grid = Grid.of(self.game)
        return {square for square in self.plan.pieces if box.colliderect(grid.rect(*square))}

    def page(self) -> Page:
        page = replace(super().page(), pointer_side=None if self.game.over else self.game.mover)
        scene, marquee, square = page.scene, self._marquee(), self.square_at(self.pointer)
        if self.match.waiting:
            scene = replace(scene, headline="Press Ok to start")
        if self.match.human_to_move:
            scene = replace(
                scene,
                plan=self.plan.facings,
                preview=self.preview and not self.match.waiting,
                selection=self._pieces_within(marquee) if marquee else self.plan.selection,
                hover=square if square in self.plan.pieces and not self.dialog else None,
            )
        return replace(page, scene=scene, marquee=marquee)
