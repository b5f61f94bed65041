"""Playing Quinta."""

from dataclasses import replace

from quintaquark.games import Game, UsageError
from quintaquark.games.game import Move
from quintaquark.viewer.geometry import FRAME, Point, Square
from quintaquark.viewer.scene import Button, Column, Page
from quintaquark.viewer.window.play import Click, PlayView
from quintaquark.viewer.window.view import LEFT

#: By the number of human players, the key and the help.
_PLAYERS = {
    "0": ("0", "The computer plays itself."),
    "1": ("1", "Take the side to move."),
    "2": ("2", "Two people play."),
}


class QuintaView(PlayView):
    #: Whether a click off the board gave this game's first move to the computer.
    _start_passed = False

    @staticmethod
    def clicked_move(game: Game, draft: Move | None, square: Square, button: int) -> Click | None:
        point = square[0] * len(game.board) + square[1]
        return Click(point, complete=True) if game.legal_mask()[point] else None

    def turn_controls(self, column: Column) -> None:
        column.heading("MOVE")
        text, possible = "Take back a move.", self.game.plies > 0
        column.row(Button("Backup", self.back_up, ("backspace", "ctrl+z"), text, possible))
        column.heading("HUMAN PLAYERS")
        column.choice(_PLAYERS, self._seat, str(sum(self.live.humans)))

    def _seat(self, humans: str) -> None:
        if (count := int(humans)) != sum(self.live.humans):
            self.live.halt()
            mover = self.game.mover
            self.live.seat([count == 2 or (count == 1 and side == mover) for side in (0, 1)])

    @property
    def _may_pass_the_start(self) -> bool:
        return self.game.plies == 0 and self.live.humans == [True, False]

    def hint(self) -> str:
        if self.game.over:
            return "Press V to review the game, Reset for a new one, or Backup to try another move."
        if not self.live.human_to_move:
            return "Press Run to let the computer play itself, or Step for one move."
        if self._may_pass_the_start:
            return "Click the centre to begin, or click off the board to let the computer start."
        if all(self.live.humans):
            return (
                "Click a point to place a stone, or press Step to see what the computer would do."
            )
        return "Click a point to place a stone. Step lets the computer place it for you."

    def reset(self) -> None:
        if self._start_passed and self.live.humans == [False, True]:
            self.live.seat([True, False])
        self._start_passed = False
        super().reset()

    def on_press(self, at: Point, button: int) -> None:
        square = self.square_at(at)
        if square:
            if self.live.human_to_move:
                self._place(square[0] * len(self.game.board) + square[1])
        elif not self.toggled_card(at) and at[0] < FRAME[0] and self._may_pass_the_start:
            self.live.seat([False, True])
            self._start_passed = True

    def _place(self, point: int) -> None:
        try:
            self.live.play(point)
        except UsageError as error:
            self.notify(f"Not there: {str(error).partition(': ')[2]}.")
            self.cue("refusal")
        else:
            self.moved()

    def page(self) -> Page:
        page, square = super().page(), self.square_at(self.pointer)
        may_place = self.live.human_to_move and not self.dialog
        if square and may_place and self.clicked_move(self.game, None, square, LEFT):
            return replace(page, scene=replace(page.scene, hover=square))
        return page
