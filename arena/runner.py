"""Playing chunks of matches, here or on workers. They come back in order either way."""

import contextlib
import functools
import itertools
import math
import pickle
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from quintaquark.arena.conditions import Conditions
from quintaquark.arena.match import Clock, Match, Played, name_of
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.faults import FAULTS, describe, failure
from quintaquark.baselines.payloads import player_payload
from quintaquark.baselines.specs import is_text
from quintaquark.distributed import Call, Cluster, Shared, pack
from quintaquark.distributed.payload import Payload, own_modules
from quintaquark.games import Game, UsageError

Result = TypeVar("Result")
#: What to make of a chunk's games. It is pickled for workers, and so is its result.
Digest = Callable[[list[Played]], Result]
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

    def replayed(self, number: int, game: Game) -> Played:
        """`game` is this one as it was dealt, and is played on."""
        game.play_codes(np.frombuffer(self.log, game.codes.dtype)[game.plies :].astype(np.int64))
        if self.fault is not None:
            game.forfeit()
        return Played(number, game, *self[1:])


def _moves_of(games: list[Played]) -> list[_Moves]:
    return [_Moves(played.game.codes.tobytes(), *played[2:]) for played in games]


class MatchRunner:
    """Plays matches under one set of conditions.

    `entrants` are sent to the workers at once, so that one that cannot travel is refused before
    any game. Others are sent when they first play.
    """

    def __init__(
        self, conditions: Conditions, entrants: Iterable[Entrant], cluster: Cluster | None
    ) -> None:
        self._cluster = cluster
        #: The fewest seconds a game that any chunk of each player has taken.
        self._pace: dict[Entrant, float] = defaultdict(lambda: math.inf)
        if cluster:
            self._conditions = cluster.share(pickle.loads, pack(conditions))
            self._shared = functools.cache(functools.partial(_share, cluster, conditions.start))
            for entrant in entrants:
                self._shared(entrant)

    def play(self, chunks: Iterable[tuple[Match, range]]) -> Generator[tuple[Match, list[Played]]]:
        """The thinking time goes onto the matches' clocks."""
        if self._cluster is None:
            yield from ((match, match.play(chunk)) for match, chunk in chunks)
            return
        with contextlib.closing(self.digest((*one, _moves_of) for one in chunks)) as replies:
            for match, chunk, games in replies:
                dealt = match.conditions.open(np.array(chunk))
                yield match, list(map(_Moves.replayed, games, chunk, dealt))

    def digest(
        self, chunks: Iterable[tuple[Match, range, Digest[Result]]]
    ) -> Generator[tuple[Match, range, Result]]:
        """Like `play`, but each chunk's games stay where they were played, and a digest comes."""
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
    if is_text(entrant._spec):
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
