"""Playing: the game in progress, and the controls that Quinta and Quark share."""

import contextlib
import itertools
import math
import os
from abc import abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quintaquark.baselines.entrant import Answer, Entrant
from quintaquark.baselines.faults import describe
from quintaquark.common.files import PathLike, expanded
from quintaquark.games import Game, UsageError
from quintaquark.games.game import Move
from quintaquark.games.records import Record, read_records, write_records
from quintaquark.viewer.geometry import CARDS, Grid, Point, Square
from quintaquark.viewer.replay import last_tactic
from quintaquark.viewer.scene import Button, Column, Page, Scene, status
from quintaquark.viewer.window.background import COMPILING, is_compiling
from quintaquark.viewer.window.view import Action, View

HUMAN = "human"
#: By label, the key and the help.
_SKILLS = {
    "Novice": ("f2", "The classic computer plays at novice skill."),
    "Advanced": ("f3", "The classic computer plays at advanced skill."),
}
#: The computer leaves each position on show for at least this long.
PAUSE_SECONDS = 0.5


class Click(NamedTuple):
    move: Move
    #: Whether the move is made at once, and needs no further clicks.
    complete: bool


class LiveGame:
    """Who sits where, and when the computer moves."""

    def __init__(
        self,
        game: Game,
        humans: Sequence[bool],
        computers: Sequence[Entrant],
        worker: Executor,
        seed: int | None = None,
    ) -> None:
        #: Where a new game begins. It may stand for many random starts.
        self.start = game if game.random_start else game.at(0)
        self.humans = list(humans)
        #: Who plays each side when no person does, and who was first named to.
        self.computers, self.named = list(computers), tuple(computers)
        #: Whether the computer plays on by itself when no person plays.
        self.running = not any(humans)
        #: Nobody moves yet.
        self.waiting = False
        #: Why the computer gave up.
        self.failure: str | None = None
        self.worker, self._rng = worker, np.random.default_rng(seed)
        self._stepping = False
        self._pending_move: Future[Answer] | None = None
        self._now = 0.0
        self.resume(self._dealt(game))

    def _dealt(self, game: Game) -> Game:
        return game.deal(int(self._rng.integers(2**31))) if game.random_start else game

    def restart(self) -> None:
        self.resume(self._dealt(self.start))

    def resume(self, game: Game, record: Record | None = None) -> None:
        """Put another game on the board. `record` holds it, and perhaps further moves."""
        self.interrupt()
        self.game = game.copy()
        self.tactics = (record and record.tactics[: game.plies]) or [None] * game.plies
        self.opening_plies = min(record.opening_plies, game.plies) if record else 0
        self.moved_at = -math.inf
        #: The players that have been told of this game.
        self._informed: set[Entrant] = set()

    @property
    def names(self) -> tuple[str, str]:
        first, second = (HUMAN if self.humans[k] else self.computers[k].name for k in (0, 1))
        return first, second

    @property
    def computer_to_move(self) -> bool:
        if self.game.over or self.waiting or self.failure:
            return False
        plays_on = self.running or any(self.humans)
        return self._stepping or (plays_on and not self.humans[self.game.mover])

    @property
    def human_to_move(self) -> bool:
        return self.humans[self.game.mover] and not self.game.over and not self._stepping

    def record(self, tags: dict[str, str] | None = None) -> Record:
        tactics = self.tactics if any(self.tactics) else ()
        return Record.of(self.game, self.names, tactics, tags, opening_plies=self.opening_plies)

    def play(self, move: Move, tactic: str | None = None) -> None:
        self.game.play(move)
        self.interrupt()
        self.tactics.append(tactic)
        self.moved_at = self._now

    def seat(self, humans: Sequence[bool]) -> None:
        self.interrupt()
        self.humans = list(humans)

    def use(self, computers: Sequence[Entrant]) -> None:
        self.interrupt()
        self.computers = list(computers)

    def run(self) -> None:
        self.running, self.waiting, self.failure = True, False, None

    def halt(self) -> None:
        self.interrupt()
        self.running = False

    def step(self) -> None:
        """The computer makes one move, whoever's turn it is."""
        self.running, self.waiting, self.failure = False, False, None
        self._stepping = True

    def back_up(self) -> None:
        """Take back a move; against the computer, back to the person's turn."""
        self.halt()
        if self.game.ending == "illegal" or self.game.plies:
            self.game.undo()
        if any(self.humans) and not self.humans[self.game.mover] and self.game.plies:
            self.game.undo()
        del self.tactics[self.game.plies :]
        self.opening_plies = min(self.opening_plies, self.game.plies)
        self.moved_at = -math.inf

    def interrupt(self) -> None:
        """Drop the move that the computer is working on."""
        if self._pending_move:
            self._pending_move.cancel()
        self._pending_move, self._stepping, self.failure = None, False, None

    def tick(self, now: float, paused: bool = False) -> None:
        self._now = now
        if paused or not self.computer_to_move:
            return
        computer = self.computers[self.game.mover]
        if self._pending_move is None:
            self._pending_move = self._ask(computer)
        elif self._pending_move.done() and (self._stepping or now >= self.moved_at + PAUSE_SECONDS):
            if error := self._pending_move.exception():
                self.halt()
                self.failure = f"No move: {describe(error)}"
            else:
                answer = self._pending_move.result()
                self.play(answer.move, answer.tactic)

    def _ask(self, computer: Entrant) -> Future[Answer]:
        game, seed, informed = self.game.copy(), int(self._rng.integers(2**31)), self._informed

        def think() -> Answer:
            new_game = computer not in informed
            informed.add(computer)
            return computer.ask(game, seed, new_game=new_game)

        return self.worker.submit(think)


class PlayView(View):
    skill_heading = "SKILL"

    def __init__(
        self, live: LiveGame, review: Callable[["PlayView"], View], opener: View | None = None
    ) -> None:
        """`review` makes the view that judges this game."""
        super().__init__(opener)
        self.live, self._review = live, review
        self.title = live.game.name.capitalize()
        self.saves = Saves(live.game.name)
        self.sound = True
        self._opened_with = live.game.notation
        self.position_changed()

    @abstractmethod
    def turn_controls(self, column: Column) -> None:
        """The buttons at the top."""

    @abstractmethod
    def hint(self) -> str:
        """What a person can do now."""

    @staticmethod
    def with_layout(game: Game, layout: PathLike) -> Game:
        """A new game under the same rules, from a layout or a saved position."""
        raise UsageError(f"only quark has layouts: to go on with a game of {game.name}, use --load")

    @staticmethod
    @abstractmethod
    def clicked_move(game: Game, draft: Move | None, square: Square, button: int) -> Click | None:
        """What a click makes of the move being drafted, or None if it means nothing there."""

    def use_own_start(self) -> None:
        """Start from the position that the user chose at an earlier launch, if there is one."""

    def position_changed(self) -> None:
        """Drop whatever a person has prepared in the last position."""

    @property
    def moved_at(self) -> float:
        return self.live.moved_at

    def layout_controls(self, column: Column) -> None:
        return

    def record(self) -> Record:
        return self.live.record()

    @property
    def game(self) -> Game:
        return self.live.game

    @property
    def busy(self) -> bool:
        return super().busy or self.live.computer_to_move

    def square_at(self, at: Point) -> Square | None:
        return Grid.of(self.game).square_at(at)

    def tick(self, now: float) -> None:
        super().tick(now)
        plies, failure = self.game.plies, self.live.failure
        # A dialog speaks of the game as it stands, so the game waits for it.
        self.live.tick(now, paused=self.dialog is not None)
        if self.game.plies != plies:
            self.moved()
        if self.live.failure and not failure:
            self.tell("The computer has stopped", self.live.failure)

    def moved(self) -> None:
        self.position_changed()
        self.notify(f"{status(self.game)}. {self.hint()}" if self.game.over else None)
        captured = self.game.captures != self.game.at(self.game.plies - 1).captures
        self.cue("end" if self.game.over else "capture" if captured else "move")

    def cue(self, name: str) -> None:
        if self.sound:
            self.cues.append(name)

    def close(self) -> None:
        self.live.interrupt()

    def page(self) -> Page:
        live, game, headline = self.live, self.game, None
        hint = live.failure or self.hint()
        if live.computer_to_move:
            headline = f"{game.side_names[game.mover]} is thinking…"
            hint = f"The computer plays {game.side_names[game.mover]}."
            if is_compiling():
                headline = "Compiling…"
                hint = f"The player {live.computers[game.mover].name} is {COMPILING}."
        tactic = last_tactic(live.tactics, game.plies)
        scene = Scene(game, tactic, live.names, headline=headline, progress=self.progress())
        return Page(scene, self.column(), hint, self.notice, self.dialog)

    def column(self) -> Column:
        column = Column()
        self.turn_controls(column)
        self._computer_controls(column)
        column.heading("GAME")
        text, path = "The file to write. Review and render read it too.", self.saves.path
        save = partial(self.ask, "Save", text, path, self._save)
        reload = partial(self.ask, "Reload", "The saved game to go on with.", path, self.reload)
        column.row(
            Button("Save", save, ("ctrl+s",), "Save this game to a file."),
            Button("Reload", reload, ("ctrl+o",), "Go on with a saved game."),
        )
        reset = partial(self.before_leaving, "Reset", self.reset)
        about = partial(self.tell, f"The rules of {self.title}", "", rules=True)
        column.row(
            Button("Reset", reset, ("ctrl+n",), "Start a new game."),
            Button("About", about, ("f1",), "The rules, with diagrams."),
        )
        self.layout_controls(column)
        sound = f"Sound {'on' if self.sound else 'off'}"
        text = "Have the judge show the move that decided this game."
        column.row(
            Button(sound, self.toggle("sound"), ("m",), "Turn the tones on or off."),
            Button("Review", self._open_review, ("v",), text, self.game.over),
        )
        label = "Back to review" if self.opener else "Exit"
        leave = partial(self.before_leaving, "Leave", self.leave)
        column.last_row(Button(label, leave, ("ctrl+q",), "Leave this game."))
        return column

    def _computer_controls(self, column: Column) -> None:
        live, playing = self.live, not self.game.over
        alone, under_way = playing and not any(live.humans), live.running and not live.waiting
        run = "With no human player, play on."
        step = "The computer makes the next move, even a person's."
        column.heading("COMPUTER")
        column.row(
            Button("Run", live.run, ("r",), run, alone and not under_way),
            Button("Halt", live.halt, ("h",), "Stop the run.", alone and under_way),
            Button("Step", live.step, ("s",), step, playing),
        )

        def use(skill: str) -> None:
            live.use([Entrant(skill.lower(), self.game)] * 2)

        now, named = (
            " / ".join(dict.fromkeys(one.name for one in computers))
            for computers in (live.computers, live.named)
        )
        column.heading(self.skill_heading)
        column.choice(_SKILLS, use, now.capitalize() if now.islower() else "")
        if named not in map(str.lower, _SKILLS):
            restore = partial(live.use, live.named)
            column.row(Button(named, restore, ("f4",), f"Play with {named}.", chosen=now == named))

    def _open_review(self) -> None:
        self.successor = self._review(self)

    def toggled_card(self, at: Point) -> bool:
        """A click on a side's card hands it to the computer, or takes it back."""
        hits = [card.collidepoint(at) for card in CARDS]
        if any(hits):
            self.live.seat([self.live.humans[side] != hits[side] for side in (0, 1)])
            self.live.running = True
        return any(hits)

    def back_up(self) -> None:
        self.live.back_up()
        self.position_changed()

    def reset(self) -> None:
        self.live.restart()
        self.saves.stored = None
        self.position_changed()

    def before_leaving(self, verb: str, action: Action) -> None:
        moves = self.game.notation
        kept = [[], self._opened_with, self.saves.stored.moves if self.saves.stored else []]
        if self.game.over or moves in kept:
            action()
        else:
            self.confirm("This game is not saved", "Its moves will be lost.", verb, action)

    def _save(self, path: str) -> None:
        record = self.record()

        def write() -> None:
            self.saves.write(path, record)
            self.notify(f"Saved to {path}.")

        if self.saves.would_lose(path, record):
            text = f"{path} holds something other than an earlier save of this game."
            self.confirm("Replace the file?", text, "Replace", write)
        else:
            write()

    def reload(self, path: PathLike) -> None:
        record = self.saves.read(path)
        game = record.replay()

        def resume() -> None:
            self.resume(game, record)
            self.saves.remember(path, record)
            self.notify(f"Reloaded {path}.")

        self.before_leaving("Reload", resume)

    def resume(self, game: Game, record: Record) -> None:
        self.live.resume(game, record)
        # Only who is human is restored. A spec from a file could name any code to run.
        if HUMAN in record.players:
            self.live.seat([player == HUMAN for player in record.players])
        self.live.halt()
        self.position_changed()


class Saves:
    """Knows which file holds the game on the board, so that no other is replaced unasked."""

    def __init__(self, game: str) -> None:
        self.game = game
        #: The name to offer.
        self.path = f"{game}-save.jsonl"
        #: What was last written or read of the game on the board.
        self.stored: Record | None = None

    def would_lose(self, path: str, record: Record) -> bool:
        """Whether `path` holds anything but an earlier save of this very game."""
        if not os.path.lexists(expanded(path)):
            return False
        with contextlib.suppress(UsageError):
            found = self.read(path)
            return found != self.stored or found.moves != record.moves[: len(found.moves)]
        return True

    def write(self, path: str, record: Record) -> None:
        if not Path(path).name:
            raise UsageError(f"{path!r} is not a file's name: try {self.game}-save.jsonl")
        write_records(path, [record])
        # As read back, since PGN keeps less than a record does.
        self.remember(path, self.read(path))

    def remember(self, path: PathLike, record: Record) -> None:
        self.path, self.stored = os.fspath(path), record

    def read(self, path: PathLike) -> Record:
        records = list(itertools.islice(read_records(path), 2))
        if not records:
            raise UsageError(f"{path} holds no game")
        if len(records) > 1:
            raise UsageError(f"{path} holds several games: choose one with quintaquark review")
        if records[0].game != self.game:
            raise UsageError(f"{path} holds a game of {records[0].game}, not of {self.game}")
        return records[0]
