"""Playing matches, a chunk of games at a time, here or on workers.

A chunk depends on the conditions, the players and its game numbers alone, so chunks can be played
in any order and on any machine. They are counted in order either way.
"""

import contextlib
import functools
import itertools
import math
import pickle
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self
from weakref import WeakSet

import numpy as np

from quintaquark.arena.conditions import Conditions
from quintaquark.arena.tally import Diagnostics, Outcome, Played, Tally
from quintaquark.baselines.builtin import tactic_names
from quintaquark.baselines.entrant import Entrant, play_replies
from quintaquark.baselines.faults import FAULTS, describe, failure
from quintaquark.baselines.payloads import player_payload
from quintaquark.baselines.player import NO_TACTIC, BatchPlayer
from quintaquark.baselines.specs import Spec, is_text
from quintaquark.common.files import PathLike, encodable, printable
from quintaquark.common.rng import counter_hashes
from quintaquark.distributed import Call, Cluster, Shared, pack
from quintaquark.distributed.payload import Payload, own_modules
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.records.files import Formatter, formatter_for, write_with_backup
from quintaquark.games.rules import Int8s, Int64s

FIRST_CHUNK, LARGEST_CHUNK = 16, 256
_MAX_FAULT = 200
_RESET_DRAWS = (-2, -3)  # the counters from 0 up belong to the plies
_warm: WeakSet[Entrant] = WeakSet()

#: Called with the games played so far and the most that there will be.
Progress = Callable[[int, int], None]
#: Matches that can be played side by side, each with the numbers of its games.
Round = Sequence[tuple["Match", range]]

#: Ray costs the driver 4 ms for each job, so quick chunks are gathered into jobs of this length.
_SECONDS_PER_JOB = 0.5
#: Forfeits that may be the worker's fault and not the player's.
_MISSING = "ImportError", "ModuleNotFoundError", "FileNotFoundError"


@dataclass
class Clock:
    """A player's thinking time."""

    seconds: float = 0.0
    moves: int = 0

    def add(self, other: "Clock") -> None:
        self.seconds += other.seconds
        self.moves += other.moves

    @property
    def per_move(self) -> float:
        return self.seconds / max(self.moves, 1)


class Digest(NamedTuple):
    """What a chunk's games come to. A worker sends this and not the games, to spare the driver."""

    outcomes: list[Outcome]
    #: Of both players, if the match is diagnosed.
    diagnostics: list[Diagnostics]


def name_of(entrant: Entrant) -> str:
    return encodable(entrant.name)


@dataclass
class Match:
    """Two players under some conditions. The first has side 0 in the games with even numbers."""

    conditions: Conditions
    entrants: tuple[Entrant, Entrant]
    clocks: tuple[Clock, Clock] = field(default_factory=lambda: (Clock(), Clock()))
    #: Whether its tally also diagnoses the players, which takes longer than a classic AI's game.
    diagnosed: bool = False

    @classmethod
    def of(cls, conditions: Conditions, player: Spec, against: Spec) -> Self:
        start = conditions.start
        return cls(conditions, (Entrant(player, start), Entrant(against, start)))

    def __post_init__(self) -> None:
        # A first move loads kernels, which is not thinking time.
        slot = np.arange(1)
        for entrant in self.entrants:
            if isinstance(entrant.player, BatchPlayer) and entrant not in _warm:
                entrant.begin(slot, slot)
                entrant.reply(self.conditions.open(slot), slot, slot)
                _warm.add(entrant)

    @property
    def names(self) -> tuple[str, str]:
        return name_of(self.entrants[0]), name_of(self.entrants[1])

    @cached_property
    def tally(self) -> Tally:
        """The games that have been counted."""
        return Tally(self.conditions, self.names)

    def chunks(self, games: int, start: int = 0) -> Iterator[range]:
        """The numbers from `start` up to `games`, in the groups that are played together.

        Chunks start small, so that a slow player's first games are soon saved.

        A player with no batched form gains nothing from company and may remember its game, so it
        plays one at a time. A slow batched one can ask for fewer with `games_at_once`.
        """
        largest = min(LARGEST_CHUNK, *(entrant.games_at_once for entrant in self.entrants))
        while start < games:
            size = min(max(start, FIRST_CHUNK), largest)
            yield range(start, min(start + size, games))
            start += size

    def play(self, chunk: range) -> list[Played]:
        """The match loop: play the games with these numbers to their ends, side by side."""
        numbers = np.array(chunk, np.int64)
        batch, seeds = self.conditions.open(numbers), self.conditions.move_seeds(numbers)
        opened = batch.plies.tolist()
        tactics = np.full((len(batch), batch.max_plies), NO_TACTIC, np.int8)
        faults: dict[int, str] = {}
        for entrant, counter in zip(self.entrants, _RESET_DRAWS, strict=True):
            entrant.begin(np.arange(len(batch)), counter_hashes(seeds, counter))
        while not batch.over.all():
            for index in (0, 1):
                slots = np.flatnonzero(~batch.over & (batch.movers == (numbers + index) % 2))
                if len(slots):
                    faults |= self._move(index, batch, slots, seeds, tactics)
        names, games = tactic_names(self.conditions.start.name), []
        for slot, (number, plies) in enumerate(zip(chunk, batch.plies, strict=True)):
            named, fault = names[tactics[slot, :plies]].tolist(), faults.get(slot)
            games.append(Played(number, self.names, batch[slot], opened[slot], named, fault))
        return games

    def digest(self, chunk: range, first: int, formatter: Formatter | None) -> Digest:
        """Play a chunk, and sum up its games from the number `first` on."""
        games = [played for played in self.play(chunk) if played.number >= first]
        diagnostics = Diagnostics.of_both(games) if self.diagnosed else []
        return Digest([played.outcome(formatter) for played in games], diagnostics)

    def _move(
        self, index: int, batch: Batch, slots: Int64s, seeds: Int64s, tactics: Int8s
    ) -> dict[int, str]:
        plies = batch.plies[slots]
        move_seeds = counter_hashes(seeds[slots], plies)
        began = time.perf_counter()
        replies = self.entrants[index].reply(batch, slots, move_seeds)
        self.clocks[index].add(Clock(time.perf_counter() - began, len(slots)))
        tactics[slots, plies] = replies.tactics
        play_replies(batch, slots, replies)
        return {
            int(slots[row]): printable(" ".join(describe(fault)[:_MAX_FAULT].split()))
            for row, fault in replies.faults.items()
        }


class MatchRunner:
    """Plays matches under one set of conditions, and tells `progress` of the `total` games.

    `entrants` are sent to the workers at once, so that one that cannot travel is refused before
    any game. Others are sent when they first play.
    """

    def __init__(
        self,
        conditions: Conditions,
        entrants: Iterable[Entrant] = (),
        cluster: Cluster | None = None,
        progress: Progress | None = None,
        total: int = 0,
    ) -> None:
        self.conditions, self._cluster, self._progress = conditions, cluster, progress
        self.done, self._total = 0, total
        #: The fewest seconds a game that any chunk of each player has taken.
        self._pace: dict[Entrant, float] = defaultdict(lambda: math.inf)
        if cluster:
            self._conditions = cluster.share(pickle.loads, pack(conditions))
            self._shared = functools.cache(functools.partial(_share, cluster, conditions.start))
            for entrant in entrants:
                self._shared(entrant)

    def play(
        self,
        rounds: Iterable[Round],
        record: PathLike | None = None,
        enough: Callable[[], bool] = lambda: False,
    ) -> None:
        """Play the games into their matches' tallies, and into the file `record`.

        The next round is asked for once the last is counted. `enough` is asked after each game.
        """

        def counted(formatter: Formatter | None) -> Generator[str]:
            for matches in rounds:
                with contextlib.closing(self.digests(matches, formatter)) as digests:
                    for match, digest in digests:
                        match.tally.diagnose(digest.diagnostics)
                        for outcome in digest.outcomes:
                            match.tally.count(outcome)
                            self.advance(1)
                            yield outcome.text
                            if enough():
                                return

        with contextlib.closing(counted(formatter_for(record) if record else None)) as texts:
            if record is None:
                deque(texts, maxlen=0)
            else:
                write_with_backup(record, texts)

    def advance(self, games: int) -> None:
        """Tell `progress` of so many more games."""
        self.done += games
        if self._progress:
            self._progress(self.done, self._total)

    def digests(
        self, matches: Round, formatter: Formatter | None, resumed: bool = False
    ) -> Generator[tuple[Match, Digest]]:
        """Play a round chunk by chunk, without counting it. The matches' clocks run.

        A match that is `resumed` keeps the chunks of one that began with game 0, so that a network
        sees the same batches. One that was played in part is played again whole.
        """
        jobs = (job for one in matches for job in self._jobs(*one, resumed))
        if self._cluster is None:
            for match, chunks, first in jobs:
                yield from ((match, match.digest(chunk, first, formatter)) for chunk in chunks)
            return
        asked, answered = itertools.tee(jobs)
        calls = (self._arguments(*job, formatter) for job in asked)
        with contextlib.closing(self._cluster.map(_play_chunks, calls)) as replies:
            for (digests, clocks), (match, chunks, _) in zip(replies, answered, strict=True):
                for clock, spent in zip(match.clocks, clocks, strict=True):
                    clock.add(spent)
                for (digest, seconds), chunk in zip(digests, chunks, strict=True):
                    _require_fair(match, chunk, digest.outcomes)
                    for entrant in match.entrants:
                        self._pace[entrant] = min(self._pace[entrant], seconds / len(chunk))
                    yield match, digest

    def _jobs(
        self, match: Match, numbers: range, resumed: bool
    ) -> Iterator[tuple[Match, list[range], int]]:
        """A chunk each, or several if both players have been seen to be quick."""
        chunks, seconds = [], 0.0
        for chunk in match.chunks(numbers.stop, 0 if resumed else numbers.start):
            if chunk.stop > numbers.start:
                chunks.append(chunk)
                seconds += len(chunk) * max(self._pace[entrant] for entrant in match.entrants)
            if chunks and (seconds >= _SECONDS_PER_JOB or chunk.stop == numbers.stop):
                yield match, chunks, numbers.start
                chunks, seconds = [], 0.0

    def _arguments(self, match: Match, *job: Any) -> Call:
        return self._conditions, *map(self._shared, match.entrants), match.diagnosed, *job


def _share(cluster: Cluster, start: Game, entrant: Entrant) -> Shared:
    name, pickled = name_of(entrant), None
    if is_text(entrant.spec):
        payload = player_payload(entrant.name)
    else:
        payload = Payload(name, {}, own_modules())
        try:
            pickled = pack(entrant.player)
        except FAULTS as fault:
            raise UsageError(
                f"the player {name} cannot be sent to workers ({describe(fault)}): "
                "give it as module:attribute, or play without workers"
            ) from fault
    return cluster.share(_entrant_on_worker, name, entrant.weights_hash, payload, pickled, start)


def _entrant_on_worker(
    name: str, weights_hash: str | None, payload: Payload, pickled: bytes | None, start: Game
) -> Entrant:
    with tempfile.TemporaryDirectory() as folder:
        spec: Any = payload.unwrap(Path(folder))
        try:
            spec = pickle.loads(pickled) if pickled else spec
        except FAULTS as fault:
            raise failure(name, fault) from fault
        entrant = Entrant(spec, start)
    if entrant.weights_hash != weights_hash:
        raise UsageError(f"{name} has other weights than when it entered: enter a checkpoint")
    entrant.name = name
    return entrant


def _play_chunks(
    conditions: Conditions,
    player: Entrant,
    against: Entrant,
    diagnosed: bool,
    chunks: list[range],
    *options: Any,
) -> tuple[list[tuple[Digest, float]], tuple[Clock, Clock]]:
    """A worker's job: each chunk's digest and seconds, and the players' clocks."""
    match, digests = Match(conditions, (player, against), diagnosed=diagnosed), []
    for chunk in chunks:
        began = time.perf_counter()
        digests.append((match.digest(chunk, *options), time.perf_counter() - began))
    return digests, match.clocks


def _require_fair(match: Match, chunk: range, outcomes: list[Outcome]) -> None:
    """A player must not lose a game for want of a module or file that is only missing there."""
    doubtful = [one for one in outcomes if f"{one.fault}".startswith(_MISSING)]
    here = Match(match.conditions, match.entrants).play(chunk) if doubtful else []
    for one in doubtful:
        if here[one.number - chunk.start].fault != one.fault:
            raise UsageError(
                f"in {' against '.join(match.names)}, a player fails only on a worker "
                f"({one.fault}): import it at the top of the player's module, or put it on every "
                "machine"
            )
