"""Playing chunks of matches, here or on workers. They come back in order either way."""

import contextlib
import functools
import itertools
import math
import pickle
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from quintaquark.arena.conditions import Conditions
from quintaquark.arena.match import Clock, Match, Played, name_of
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.faults import FAULTS, describe, failure
from quintaquark.baselines.payloads import player_payload
from quintaquark.baselines.specs import is_text
from quintaquark.common.files import PathLike
from quintaquark.distributed import Call, Cluster, Shared, pack
from quintaquark.distributed.payload import Payload, own_modules
from quintaquark.games import Game, UsageError
from quintaquark.games.records.files import write_with_backup

Result = TypeVar("Result")
#: What to make of a chunk's games. It is pickled for workers, and so is its result.
Digest = Callable[[list[Played]], Result]
#: Called with the games played so far and the most that there will be.
Progress = Callable[[int, int], None]
#: Matches that can be played side by side, each with the numbers of its games.
Round = Sequence[tuple[Match, range]]
_Work = list[tuple[range, Digest[Any]]]

#: Ray costs the driver 4 ms for each job, so quick chunks are gathered into jobs of this length.
_SECONDS_PER_JOB = 0.5
#: Forfeits that may be the worker's fault and not the player's.
_LACKS = "ImportError", "ModuleNotFoundError", "FileNotFoundError"


class _Reply(NamedTuple):
    """What a worker says of one chunk."""

    digest: Any
    #: By slot, the faults among `_LACKS`.
    lacks: dict[int, str | None]
    clocks: tuple[Clock, Clock]
    seconds: float


class _Moves(NamedTuple):
    """A played game without its position, which is most of its bytes."""

    log: bytes
    opening_plies: int
    tactics: list[str | None]
    fault: str | None


def _moves_of(games: list[Played]) -> list[_Moves]:
    return [_Moves(played.game.codes.tobytes(), *played[2:]) for played in games]


def _replayed(match: Match, chunk: range, games: list[_Moves]) -> Iterator[Played]:
    start = match.conditions.start
    starts = match.conditions.open(np.array(chunk)) if start.random_start else [start] * len(chunk)
    for number, dealt, moves in zip(chunk, starts, games, strict=True):
        game = dealt.at(start.plies)
        game.play_codes(np.frombuffer(moves.log, game.codes.dtype)[game.plies :].astype(np.int64))
        if moves.fault is not None:
            game.forfeit()
        yield Played(number, game, *moves[1:])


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
        watch: Callable[[Played], bool | None] = lambda _: False,
    ) -> None:
        """Play the games into their matches' tallies, and into the file `record`.

        The next round is asked for once the last is counted. `watch` sees each game after it is
        counted, and ends the play by returning True.
        """
        with contextlib.closing(self._counted(rounds, watch)) as games:
            if record is None:
                deque(games, maxlen=0)
            else:
                write_with_backup(record, (played.record(match.names) for match, played in games))

    def _counted(
        self, rounds: Iterable[Round], watch: Callable[[Played], bool | None]
    ) -> Generator[tuple[Match, Played]]:
        digest: Digest[Any] = _moves_of if self._cluster else list
        for matches in rounds:
            chunks = (
                (match, chunk, digest)
                for match, numbers in matches
                for chunk in match.chunks(numbers.stop, numbers.start)
            )
            with contextlib.closing(self.digest(chunks)) as finished:
                for match, chunk, games in finished:
                    for played in _replayed(match, chunk, games) if self._cluster else games:
                        match.tally.add(played)
                        self.advance(1)
                        yield match, played
                        if watch(played):
                            return

    def advance(self, games: int) -> None:
        """Tell `progress` of so many more games."""
        self.done += games
        if self._progress:
            self._progress(self.done, self._total)

    def digest(
        self, chunks: Iterable[tuple[Match, range, Digest[Result]]]
    ) -> Generator[tuple[Match, range, Result]]:
        """The loop under every match. A chunk's games stay where they were played; a digest comes.

        The thinking time goes onto the matches' clocks.
        """
        if self._cluster is None:
            yield from ((match, chunk, of(match.play(chunk))) for match, chunk, of in chunks)
            return
        asked, answered = itertools.tee(self._jobs(chunks))
        replies = self._cluster.map(_play_all, itertools.starmap(self._arguments, asked))
        with contextlib.closing(replies):
            for job_replies, (match, work) in zip(replies, answered, strict=True):
                for reply, (chunk, _) in zip(job_replies, work, strict=True):
                    _require_fair(match, chunk, reply.lacks)
                    for clock, spent in zip(match.clocks, reply.clocks, strict=True):
                        clock += spent
                    for entrant in match.entrants:
                        self._pace[entrant] = min(self._pace[entrant], reply.seconds / len(chunk))
                    yield match, chunk, reply.digest

    def _jobs(
        self, chunks: Iterable[tuple[Match, range, Digest[Any]]]
    ) -> Iterator[tuple[Match, _Work]]:
        """A chunk each, or several of one match if both its players have been seen to be quick."""
        for _, of_one_match in itertools.groupby(chunks, lambda one: id(one[0])):
            work: _Work = []
            seconds = 0.0
            for match, chunk, digest in of_one_match:
                work.append((chunk, digest))
                seconds += len(chunk) * max(self._pace[entrant] for entrant in match.entrants)
                if seconds >= _SECONDS_PER_JOB:
                    yield match, work
                    work, seconds = [], 0.0
            if work:
                yield match, work

    def _arguments(self, match: Match, work: _Work) -> Call:
        return self._conditions, *map(self._shared, match.entrants), work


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
    return cluster.share(_enter, name, entrant.weights_hash, payload, pickled, start)


def _enter(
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
    return entrant


def _play_all(conditions: Conditions, first: Entrant, second: Entrant, work: _Work) -> list[_Reply]:
    return [_play(Match(conditions, (first, second)), chunk, digest) for chunk, digest in work]


def _play(match: Match, chunk: range, digest: Digest[Any]) -> _Reply:
    began, games = time.perf_counter(), match.play(chunk)
    lacks = {slot: one.fault for slot, one in enumerate(games) if f"{one.fault}".startswith(_LACKS)}
    return _Reply(digest(games), lacks, match.clocks, time.perf_counter() - began)


def _require_fair(match: Match, chunk: range, lacks: dict[int, str | None]) -> None:
    """A player must not lose a game for want of a module or file that is only missing there."""
    here = Match(match.conditions, match.entrants).play(chunk) if lacks else []
    for slot, fault in lacks.items():
        if here[slot].fault != fault:
            raise UsageError(
                f"in {' against '.join(match.names)}, a player fails only on a worker ({fault}): "
                "import it at the top of the player's module, or put it on every machine"
            )
