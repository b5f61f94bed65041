"""Reviewing recorded games."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from quintaquark.baselines.entrant import Entrant
from quintaquark.games import UsageError
from quintaquark.games.analysis import blunders
from quintaquark.viewer.geometry import CONTROLS, STRIP, Point
from quintaquark.viewer.per_game import VIEWERS
from quintaquark.viewer.replay import RecordedGame
from quintaquark.viewer.scene import Button, Column, Page, Timeline
from quintaquark.viewer.window.background import Adviser, Library, Worker
from quintaquark.viewer.window.play import LiveGame
from quintaquark.viewer.window.view import ANIMATION_SECONDS, ENTER, View

_LISTED = 11


class ReviewView(View):
    title = "Review"

    def __init__(
        self, library: Library, index: int, adviser: Adviser | None, worker: Worker
    ) -> None:
        super().__init__()
        self.library, self.adviser, self._worker = library, adviser, worker
        self.advising = adviser is not None
        self.first_listed = 0
        self._scrubbing = self._damage_told = self._away = False
        self.choose(index)

    def choose(self, index: int) -> None:
        self.replay = RecordedGame(self.library.records[index])
        self.index, game = index, self.replay.game
        self._beat = 1 / VIEWERS[game.name].pace
        self.first_listed = min(max(self.first_listed, index - _LISTED + 1), index)
        #: By the position that follows the faulty move.
        self.blunders: dict[int, list[str]] = {}
        for ply, kind in blunders(game):
            self.blunders.setdefault(ply + 1, []).append(kind)
        self.timeline = Timeline(game.plies, self.replay.captures(), list(self.blunders))
        self.ply, self.autoplay, self._moved_at = 0, False, -math.inf
        if self.adviser:
            self.adviser.study(self.replay)

    def go_to(self, ply: int) -> None:
        ply = min(max(ply, 0), self.replay.plies)
        self._moved_at = self.now if ply == self.ply + 1 and not self._scrubbing else -math.inf
        self.ply, self.autoplay = ply, False

    @property
    def busy(self) -> bool:
        working = self.library.reader.is_alive() or bool(self.adviser and self.adviser.busy)
        return super().busy or working

    @property
    def animating(self) -> bool:
        return self.progress_since(self._moved_at) < 1

    def tick(self, now: float) -> None:
        super().tick(now)
        if self._away and self.adviser:
            self.adviser.study(self.replay)
        self._away = False
        if self.autoplay and now >= self._moved_at + self._beat:
            self.go_to(self.ply + 1)
            self.autoplay = self.ply < self.replay.plies
        if self.library.damage and not self._damage_told and not self.dialog:
            self._damage_told = True
            text = f"{self.library.damage}. The games before that are listed."
            self.tell("The file is damaged", text)

    def close(self) -> None:
        self._away = True
        if self.adviser:
            self.adviser.stop()

    def on_press(self, at: Point, button: int) -> None:
        self._scrubbing = STRIP.collidepoint(at)
        self.move(at)

    def on_release(self, at: Point) -> None:
        self._scrubbing = False

    def move(self, at: Point) -> None:
        super().move(at)
        if self._scrubbing:
            self.go_to(self.timeline.ply_at(at[0]))

    def on_wheel(self, notches: int) -> None:
        if CONTROLS.collidepoint(self.pointer):
            last = max(len(self.library.records) - _LISTED, 0)
            self.first_listed = min(max(self.first_listed - 3 * notches, 0), last)
        else:
            self.go_to(self.ply - notches)

    def on_key(self, key: str) -> None:
        jump = {"up": -1, "down": 1, "page up": -_LISTED, "page down": _LISTED}.get(key, 0)
        index = min(max(self.index + jump, 0), len(self.library.records) - 1)
        if index != self.index:
            self.attempt(partial(self.choose, index))

    def _toggle_autoplay(self) -> None:
        playing = not self.autoplay
        self.go_to(0 if playing and self.ply == self.replay.plies else self.ply)
        self.autoplay = playing and self.replay.plies > 0

    def _toggle_overlay(self) -> None:
        self.advising = not self.advising

    def _choose_typed(self, text: str) -> None:
        last = len(self.library.records) - 1
        if not (text.isdecimal() and int(text) <= last):
            raise UsageError(f"there is no game {text}: type a number from 0 to {last}")
        self.choose(int(text))

    def _play_on(self) -> None:
        game = self.replay.scene(self.ply).game
        computer = self.adviser.player_for(game) if self.adviser else Entrant("advanced", game)
        live = LiveGame(game, [side == game.mover for side in (0, 1)], [computer] * 2, self._worker)
        live.tactics = self.replay.tactics[: self.ply]
        self.autoplay = False
        self.successor = VIEWERS[game.name].view(live, opener=self)

    def _jump(self, label: str, ply: int | None, key: str, text: str) -> Button:
        possible = ply is not None and ply != self.ply and 0 <= ply <= self.replay.plies
        return Button(label, partial(self.go_to, ply or 0), (key,), text, possible)

    def _jumps(self, name: str, plies: Sequence[int]) -> tuple[Button, Button]:
        earlier = max((ply for ply in plies if ply < self.ply), default=None)
        later = min((ply for ply in plies if ply > self.ply), default=None)
        return (
            self._jump(f"◂ {name.title()}", earlier, f"shift+{name[0]}", f"The previous {name}."),
            self._jump(f"{name.title()} ▸", later, name[0], f"The next {name}."),
        )

    def column(self) -> Column:
        column = Column()
        column.heading("MOVES")
        column.row(
            self._jump("◀◀", 0, "home", "The start."),
            self._jump("◀", self.ply - 1, "left", "One move back."),
            self._jump("▶", self.ply + 1, "right", "One move on."),
            self._jump("▶▶", self.replay.plies, "end", "The end."),
        )
        label = "Pause" if self.autoplay else "Autoplay"
        column.row(Button(label, self._toggle_autoplay, ("space",), "Run the game.", primary=True))
        column.row(*self._jumps("capture", self.timeline.captures))
        column.row(*self._jumps("blunder", self.timeline.blunders))
        text = (
            "Show the player's opinion." if self.adviser else "Start with --player SPEC for this."
        )
        playing = self.ply < self.replay.plies or not self.replay.game.over
        column.row(
            Button(
                "Overlay", self._toggle_overlay, ("o",), text, bool(self.adviser), self.advising
            ),
            Button("Play on", self._play_on, (ENTER,), "Take the side to move from here.", playing),
        )
        self._list_games(column)
        column.last_row(Button("Exit", self._exit, ("ctrl+q",), "Close the window."))
        return column

    def _list_games(self, column: Column) -> None:
        records = self.library.records
        column.heading(f"GAMES: {len(records):,}{'…' * self.library.reader.is_alive()}")
        listed = records[self.first_listed : self.first_listed + _LISTED]
        for index, record in enumerate(listed, self.first_listed):
            players = " – ".join(record.players)
            row = Button(
                f"{index}  {players}",
                partial(self.choose, index),
                help=f"{players}: {record.game}, {len(record.moves)} moves.",
                chosen=index == self.index,
                detail=record.result.replace("1/2", "½"),
            )
            column.row(row, height=26, gap=2)
        if len(records) > _LISTED:
            ask = partial(
                self.ask, "Go to game", "Its number, from 0.", str(self.index), self._choose_typed
            )
            column.row(Button("Go to game", ask, ("ctrl+g",), "Choose a game by its number."))

    def _exit(self) -> None:
        self.successor = None

    def page(self) -> Page:
        adviser = self.adviser if self.advising else None
        scene = self.replay.scene(self.ply)
        scene = replace(scene, overlay=adviser.overlay(scene.game) if adviser else None)
        # In autoplay an animation must be over before the next move.
        seconds = min(ANIMATION_SECONDS, self._beat) if self.autoplay else ANIMATION_SECONDS
        scene = replace(scene, progress=self.progress_since(self._moved_at, seconds))
        hint = f"Game {self.index}, move {self.ply} of {self.replay.plies}"
        notice = adviser.failure if adviser else None
        if kinds := self.blunders.get(self.ply):
            culprit = scene.game.side_names[self.replay.game.at(self.ply - 1).mover]
            notice = f"{hint}. {culprit}'s blunder: {', '.join(kinds)}"
        return Page(scene, self.column(), hint, notice, self.dialog, self.timeline)
