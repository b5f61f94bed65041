"""The controls of the review: stepping, the list of games, and the judge's mistakes."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.judge import Mistake
from quintaquark.games import UsageError
from quintaquark.games.analysis import blunders
from quintaquark.viewer.drawing.page import PAINTERS
from quintaquark.viewer.geometry import BROWSER, GRAPH, JUDGING, REVIEW, VERDICT, Grid, Point
from quintaquark.viewer.replay import DEFAULT_JUDGE, RecordedGame, along_line
from quintaquark.viewer.scene import Button, Column, Page, Scene, Timeline
from quintaquark.viewer.window.background import Adviser, Analyst
from quintaquark.viewer.window.game_list import ALL, LOST, ROWS, WON, GameList
from quintaquark.viewer.window.play import HUMAN, Click, LiveGame, PlayView
from quintaquark.viewer.window.play_quark import QuarkView
from quintaquark.viewer.window.play_quinta import QuintaView
from quintaquark.viewer.window.reviewed_game import ReviewedGame
from quintaquark.viewer.window.view import ANIMATION_SECONDS, ENTER, LEFT, View

#: Each game's controls. A new game needs one entry here.
PLAY_VIEWS: dict[str, type[PlayView]] = {"quinta": QuintaView, "quark": QuarkView}
_LISTED_MISTAKES = 5
_ROW_HEIGHT, _ROW_GAP, _LOW_BUTTON = 37, 2, 28
#: A click on the graph this near to a mistake goes to the mistake.
_SNAP_DISTANCE = 7
_NO_JUDGE = "There is no judge. Start with --judge champion for one."


def review_of(play: PlayView) -> "ReviewView":
    """The review of a game that has just been played, on its way to the deciding move."""
    record, worker = play.record(), play.live.worker
    games = GameList([record], "this game")
    if HUMAN in record.players:
        games.follow(HUMAN)
    view = ReviewView(games, None, Analyst(DEFAULT_JUDGE, play.game, worker), worker, play)
    view.go_to_deciding()
    return view


class ReviewView(View):
    title, size = "Review", REVIEW

    def __init__(
        self,
        games: GameList,
        adviser: Adviser | None,
        analyst: Analyst | None,
        worker: Executor,
        opener: View | None = None,
    ) -> None:
        super().__init__(opener)
        self.games, self.adviser, self.analyst, self._worker = games, adviser, analyst, worker
        #: Whether the player's overlay, and the judge's marks, are on the board.
        self.advising, self.marking = adviser is not None, True
        self._damage_told = self._away = False
        self.choose(self.games.first)

    def choose(self, index: int) -> None:
        self.replay = RecordedGame(self.games.records[index])
        self.index, game = index, self.replay.game
        self.shown = ReviewedGame(self.replay, self.games.side_in(self.replay.record), self.analyst)
        self.games.scroll_to(self.index)
        #: By the position that follows the faulty move.
        self.blunders: dict[int, list[str]] = {}
        for ply, kind in blunders(game):
            if ply >= self.replay.record.opening_plies:
                self.blunders.setdefault(ply + 1, []).append(kind)
        self.timeline = Timeline(game.plies, self.replay.captures(), list(self.blunders))
        self._painter, self._first_mistake_row = PAINTERS[game.name], 0
        self._study()

    def _study(self) -> None:
        if self.adviser:
            self.adviser.study(self.replay)
        if self.analyst:
            self.analyst.study(self.index, self.replay)

    @property
    def moved_at(self) -> float:
        return self.shown.moved_at

    def go_to_deciding(self) -> None:
        self.shown.awaiting_deciding = bool(self.analyst and self.analyst.analysing)
        analysis = self.shown.analysis
        if analysis and analysis.deciding:
            self._go_to_mistake(analysis.deciding)
        elif analysis and analysis.lost_from_opening:
            self.shown.go_to(self.replay.record.opening_plies)
            self.notify("This game was lost from its opening, so no move decided it.")
        elif analysis:
            self.notify("The judge finds no one move that decided this game.")

    def _go_to_mistake(self, mistake: Mistake) -> None:
        self.shown.go_to(mistake.ply)
        self.marking, self.shown.moved_at = True, -math.inf

    def _click_at(self, at: Point, button: int) -> Click | None:
        game = self.shown.game
        if (square := Grid.of(game).square_at(at)) is None or game.over:
            return None
        draft = self.shown.played if self.shown.draft is None else self.shown.draft
        return PLAY_VIEWS[game.name].clicked_move(game, draft, square, button)

    def _play_on(self) -> None:
        game, ply = self.shown.game, self.shown.ply
        computer = self.adviser.player_for(game) if self.adviser else Entrant("advanced", game)
        humans = [side == game.mover for side in (0, 1)]
        live = LiveGame(game, humans, [computer] * 2, self._worker)
        live.tactics[:ply] = self.replay.tactics[:ply]
        live.opening_plies = min(self.replay.record.opening_plies, ply)
        self.shown.autoplay = False
        self.successor = PLAY_VIEWS[game.name](live, review_of, opener=self)

    # Time and input.

    @property
    def busy(self) -> bool:
        analyst, adviser, shown = self.analyst, self.adviser, self.shown
        judging = analyst and (analyst.analysing or analyst.query.awaited)
        working = judging or (adviser and adviser.busy) or self.games.reader.is_alive()
        return super().busy or shown.autoplay or shown.awaiting_deciding or bool(working)

    def tick(self, now: float) -> None:
        super().tick(now)
        if self._away:
            self._away = False
            self._study()
        if self.shown.awaiting_deciding:
            self.go_to_deciding()
        self.shown.tick(now, 1 / self._painter.pace)
        if self.games.damage and not self._damage_told and not self.dialog:
            self._damage_told = True
            text = f"{self.games.damage}. The games before that are listed."
            self.tell("The file is damaged", text)

    def close(self) -> None:
        self._away = True
        for helper in (self.adviser, self.analyst):
            if helper:
                helper.stop()

    def on_press(self, at: Point, button: int) -> None:
        shown = self.shown
        shown.scrubbing = GRAPH.collidepoint(at)
        if shown.scrubbing:
            gaps = {abs(self.timeline.x_of(one.ply) - at[0]): one.ply for one in shown.mistakes}
            near = gaps and min(gaps) <= _SNAP_DISTANCE
            shown.go_to(gaps[min(gaps)] if near else self.timeline.ply_at(at[0]))
        elif click := self._click_at(at, button):
            if click.complete:
                shown.try_move(click.move)
            else:
                shown.draft, shown.autoplay = click.move, False

    def on_release(self, at: Point) -> None:
        self.shown.scrubbing = False

    def move(self, at: Point) -> None:
        if self.shown.scrubbing and at != self.pointer:
            self.shown.go_to(self.timeline.ply_at(at[0]))
        super().move(at)

    def on_wheel(self, notches: int) -> None:
        if BROWSER.collidepoint(self.pointer):
            self.games.scroll(notches)
        elif JUDGING.collidepoint(self.pointer):
            last = len(self.shown.mistakes) - _LISTED_MISTAKES
            self._first_mistake_row = max(min(self._first_mistake_row - notches, last), 0)
        elif self.shown.variation:
            (self.shown.step_back if notches > 0 else self.shown.step_on)()
        else:
            self.shown.go_to(self.shown.ply - notches)

    def on_key(self, key: str) -> None:
        steps = {"up": -1, "down": 1, "page up": -ROWS, "page down": ROWS}
        if key in steps and (index := self.games.neighbour(self.index, steps[key])) != self.index:
            self.attempt(partial(self.choose, index))

    def _toggle_overlay(self) -> None:
        self.advising = not self.advising
        if self.adviser:
            self.adviser.query.withdraw()

    # The list of games.

    def _filter(self, outcome: str, text: str) -> None:
        self.games.filter(outcome, text)
        if self.games.indices and self.index not in self.games.indices:
            self.choose(self.games.indices[0])
        self.games.scroll_to(self.index)

    def _switch_sides(self) -> None:
        self.shown.side = 1 - self.shown.side
        self.games.follow(self.replay.record.players[self.shown.side])
        self.games.scroll_to(self.index)

    def _choose_typed(self, text: str) -> None:
        last = len(self.games.records) - 1
        if not (text.isdecimal() and int(text) <= last):
            raise UsageError(f"there is no game {text}: type a number from 0 to {last}")
        self.choose(int(text))

    # What is shown.

    def column(self) -> Column:
        column = Column(BROWSER)
        self._move_controls(column)
        self._list_games(column)
        label = "Back to play" if self.opener else "Exit"
        column.last_row(Button(label, self.leave, ("ctrl+q",), "Leave the review."))
        self._judge_controls(column)
        return column

    def _jump(self, label: str, ply: int | None, key: str, text: str) -> Button:
        possible = ply is not None and (ply != self.shown.ply or bool(self.shown.variation))
        return Button(label, partial(self.shown.go_to, ply or 0), (key,), text, possible)

    def _jumps(self, name: str, plies: Sequence[int], meaning: str) -> tuple[Button, Button]:
        earlier = max((ply for ply in plies if ply < self.shown.ply), default=None)
        later = min((ply for ply in plies if ply > self.shown.ply), default=None)
        key = name[0].lower()
        return (
            self._jump(f"◂ {name}", earlier, f"shift+{key}", f"The previous {meaning}."),
            self._jump(f"{name} ▸", later, key, f"The next {meaning}."),
        )

    def _move_controls(self, column: Column) -> None:
        shown, playing = self.shown, not self.shown.game.over
        may_step_on = playing if shown.trying else shown.ply < self.replay.plies
        may_step_back = shown.trying or shown.ply > 0
        column.heading("MOVES")
        column.row(
            self._jump("◀◀", 0, "home", "The start."),
            Button("◀", shown.step_back, ("left",), "One move back.", may_step_back),
            Button("▶", shown.step_on, ("right",), "One move on.", may_step_on),
            self._jump("▶▶", self.replay.plies, "end", "The end."),
        )
        label = "Pause" if shown.autoplay else "Autoplay"
        column.row(
            Button(label, shown.toggle_autoplay, ("space",), "Run the game."),
            Button("Play on", self._play_on, (ENTER,), "Take the side to move from here.", playing),
        )
        column.row(*self._jumps("Capture", self.timeline.captures, "capture"))
        meaning = "blunder that the rules alone can tell, such as a missed win"
        column.row(*self._jumps("Blunder", self.timeline.blunders, meaning))
        text = "Show the player's policy." if self.adviser else "Start with --player SPEC for this."
        marks, judged = "Mark the judge's move on the board.", bool(self.analyst)
        overlay, marking = self._toggle_overlay, self.toggle("marking")
        column.row(
            Button("Overlay", overlay, ("o",), text, bool(self.adviser), self.advising),
            Button("Judge", marking, ("j",), marks, judged, judged and self.marking),
        )

    def _list_games(self, column: Column) -> None:
        games, player = self.games, min(self.games.player)
        count = f"{len(games.records):,}{'…' if games.reader.is_alive() else ''}"
        if games.outcome != ALL or games.text:
            count = f"{len(games.indices):,} OF {count}"
        column.heading(f"GAMES: {count}")
        text = f"Results and values are from the side of {player}. Take the other side."
        column.row(Button(f"{player}  ⇄", self._switch_sides, ("s",), text))
        outcomes = {
            ALL: ("a", "Every game."),
            LOST: ("l", f"The games that {player} lost."),
            WON: ("w", f"The games that {player} won."),
        }
        column.choice(outcomes, partial(self._filter, text=games.text), games.outcome)
        for row in games.rows(self.index, self.choose):
            column.row(row, height=_ROW_HEIGHT, gap=_ROW_GAP)
        column.move_to(BROWSER, BROWSER.bottom - 70)
        text = "List the games with this in a player's name or their ending. Clear it for all."
        search, index = partial(self._filter, games.outcome), str(self.index)
        find = partial(self.ask, "Find", text, games.text, search, blank=True)
        ask = partial(self.ask, "Go to game", "Its index, from 0.", index, self._choose_typed)
        column.row(
            Button(games.text or "Find", find, ("ctrl+f",), text, chosen=bool(games.text)),
            Button("Go to game", ask, ("ctrl+g",), "Choose a game by its index."),
        )

    def _judge_controls(self, column: Column) -> None:
        shown, analyst = self.shown, self.analyst
        analysis, mistakes, line = shown.analysis, shown.mistakes, shown.line
        column.move_to(JUDGING, JUDGING.top)
        text = "The position before the loser's mistake that the game turned on."
        possible = bool(analysis or (analyst and analyst.analysing))
        button = Button("Deciding move", self.go_to_deciding, ("d",), text, possible, primary=True)
        column.row(button, height=38)
        column.move_to(JUDGING, VERDICT.bottom + 8)
        refute, better = (partial(shown.follow_line, one) for one in (False, True))
        refutes = "Play the mistake and what punishes it, which Right carries on."
        tries = "Try the judge's move in a variation, which Right carries on. Or click your own."
        may_try = bool(line or (analysis and not shown.game.over))
        column.row(
            Button("Refutation", refute, ("r",), refutes, bool(line)),
            Button("Try judge's", better, ("v",), tries, may_try),
            height=_LOW_BUTTON,
        )
        switch = partial(shown.show_line, not (line and line.better))
        back = partial(shown.go_to, shown.ply)
        column.row(
            Button("Other line", switch, ("tab",), "Show the mistake's other line.", bool(line)),
            Button("Back to game", back, ("escape",), "Leave the variation.", shown.trying),
            height=_LOW_BUTTON,
        )
        jumps = self._jumps("Mistake", [one.ply for one in mistakes], "of the judge's mistakes")
        column.row(*jumps, height=_LOW_BUTTON, gap=0)
        game, first = self.replay.game, self._first_mistake_row
        listed = mistakes[first : first + _LISTED_MISTAKES]
        part = f"{first + 1}–{first + len(listed)} OF " if len(listed) < len(mistakes) else ""
        column.heading(f"MISTAKES: {part}{len(mistakes) or 'NONE'}" if analysis else "MISTAKES")
        for place, mistake in enumerate(listed, 1):
            star = " ★" if analysis and mistake == analysis.deciding else ""
            row = Button(
                f"{game.move_label(mistake.ply)}, {game.side_names[mistake.side]}{star}",
                partial(self._go_to_mistake, mistake),
                (str(place),),
                mistake.text,
                chosen=mistake.ply == shown.ply,
                detail=f"−{mistake.loss:.2f}",
                subtitle=f"{self._painter.summary(mistake)}: {mistake.kind}",
                tone=-(mistake.side == shown.side),
            )
            column.row(row, height=_ROW_HEIGHT, gap=_ROW_GAP)

    def _scene(self) -> Scene:
        shown, adviser = self.shown, self.adviser if self.advising else None
        # In autoplay an animation must be over before the next move.
        seconds = min(ANIMATION_SECONDS, 1 / self._painter.pace if shown.autoplay else math.inf)
        clickable = not self.dialog and self._click_at(self.pointer, LEFT)
        scene = replace(
            shown.scene(),
            index=self.index,
            agent=self.games.agents_side(self.replay.record),
            overlay=adviser.overlay(shown.game, not shown.variation) if adviser else None,
            judgement=shown.judgement(self.marking),
            progress=self.progress(seconds),
            hover=Grid.of(shown.game).square_at(self.pointer) if clickable else None,
        )
        line = scene.judgement and scene.judgement.line
        return along_line(scene, line) if line else scene

    def _hint(self) -> str:
        if self.shown.awaiting_deciding:
            return "The deciding move will come up when the analysis is done."
        if self.shown.draft is not None:
            return (
                "Turn more pieces, then press Right to play the turn. Escape returns to the game."
            )
        if self.shown.variation:
            return "Click a move, or press Right for the judge's. Escape returns to the game."
        if self.shown.line:
            return "R: play the refutation.  V: play the better line.  Tab: show the other line."
        if kinds := self.blunders.get(self.shown.ply):
            culprit = self.shown.game.side_names[self.replay.game.at(self.shown.ply - 1).mover]
            return f"By the rules alone, {culprit} has just blundered: {', '.join(kinds)}."
        return (
            "D: deciding move.  Left, Right: moves.  Up, Down: games.  "
            "Click the graph to jump, or the board to try a move."
        )

    def page(self) -> Page:
        scene, adviser = self._scene(), self.adviser if self.advising else None
        notice = self.notice or (adviser.failure if adviser else None)
        doing = self.analyst.status if self.analyst else _NO_JUDGE
        timeline = self.timeline._replace(ply=self.shown.ply, status=doing)
        return Page(scene, self.column(), self._hint(), notice, self.dialog, timeline)
