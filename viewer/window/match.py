"""A game being played: who sits where, and when the computer moves."""

import math
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines import load_player
from quintaquark.baselines.builtin import BuiltinPlayer, tactic_names
from quintaquark.baselines.player import describe
from quintaquark.baselines.registry import Spec
from quintaquark.games import Batch, Game
from quintaquark.games.game import Move
from quintaquark.games.records import Record
from quintaquark.viewer.opinions import player_name
from quintaquark.viewer.window.worker import Worker

HUMAN = "human"
SKILLS = ("novice", "advanced")
#: The computer leaves each position on show for at least this long.
PAUSE_SECONDS = 0.5


class Computer(NamedTuple):
    name: str
    player: Any

    @classmethod
    def load(cls, spec: Spec, game: Game, seed: int = 0) -> "Computer":
        player = load_player(spec, game, seed)
        return cls(player_name(spec, player), player)

    def think(self, game: Game, seed: int) -> tuple[Move, str | None]:
        """A legal move, and the classic AI's name for it."""
        tactic = None
        if isinstance(self.player, BuiltinPlayer):
            batch, seeds = Batch(game, 1), np.array([seed])
            move = self.player.act_batch(batch, seeds)[0]
            tactic = tactic_names(game.name)[self.player.choose(batch, seeds)[1][0]]
        else:
            move = self.player.act(game.copy())
        game.play(move)
        return move, tactic


class Match:
    def __init__(
        self,
        game: Game,
        humans: Sequence[bool],
        computers: Sequence[Computer],
        worker: Worker,
        seed: int | None = None,
    ) -> None:
        #: Where a new game begins.
        self.start = game.at(0)
        self.humans = list(humans)
        #: Who plays each side when no person does, and who was first named to.
        self.computers, self.named = list(computers), tuple(computers)
        #: Whether the computer plays on by itself when no person plays.
        self.running = not any(humans)
        #: Nobody moves yet.
        self.waiting = False
        #: Why the computer gave up.
        self.failure: str | None = None
        self._worker, self._chance = worker, np.random.default_rng(seed)
        self._stepping = False
        self._thought: Future[tuple[Move, str | None]] | None = None
        self._now = 0.0
        self.resume(game)

    def resume(self, game: Game, tactics: Sequence[str | None] = ()) -> None:
        """Put another game on the board."""
        self.interrupt()
        self.game = game.copy()
        self.tactics = list(tactics) or [None] * game.plies
        self.moved_at = -math.inf
        self._to_reset = {id(computer) for computer in (*self.computers, *self.named)}

    @property
    def names(self) -> tuple[str, str]:
        first, second = (
            HUMAN if self.humans[side] else self.computers[side].name for side in (0, 1)
        )
        return first, second

    @property
    def computer_to_move(self) -> bool:
        if self.game.over or self.waiting or self.failure:
            return False
        return self._stepping or (
            not self.humans[self.game.mover] and (self.running or any(self.humans))
        )

    @property
    def human_to_move(self) -> bool:
        return self.humans[self.game.mover] and not self.game.over and not self._stepping

    def record(self, tags: dict[str, str] | None = None) -> Record:
        return Record.of(self.game, self.names, self.tactics if any(self.tactics) else (), tags)

    def play(self, move: Move, tactic: str | None = None) -> None:
        self.game.play(move)
        self.interrupt()
        self.tactics.append(tactic)
        self.moved_at = self._now

    def seat(self, humans: Sequence[bool]) -> None:
        self.interrupt()
        self.humans = list(humans)

    def use(self, computers: Sequence[Computer]) -> None:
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
        self.moved_at = -math.inf

    def interrupt(self) -> None:
        """Drop the move that the computer is working on."""
        if self._thought:
            self._thought.cancel()
        self._thought, self._stepping, self.failure = None, False, None

    def tick(self, now: float, paused: bool = False) -> None:
        self._now = now
        if paused or not self.computer_to_move:
            return
        computer = self.computers[self.game.mover]
        if self._thought is None:
            self._thought = self._ask(computer)
        elif self._thought.done() and (self._stepping or now >= self.moved_at + PAUSE_SECONDS):
            if error := self._thought.exception():
                self.halt()
                self.failure = f"{computer.name} could not move: {describe(error)}"
            else:
                self.play(*self._thought.result())

    def _ask(self, computer: Computer) -> Future[tuple[Move, str | None]]:
        game, seed, to_reset = self.game.copy(), int(self._chance.integers(2**31)), self._to_reset

        def think() -> tuple[Move, str | None]:
            if id(computer) in to_reset:
                to_reset.remove(id(computer))
                computer.player.reset(seed)
            return computer.think(game, seed)

        return self._worker.submit(think)
