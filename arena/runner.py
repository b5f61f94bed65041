"""Playing chunks of matches, here or on workers. They come back in order either way."""

import contextlib
import functools
import itertools
import pickle
import tempfile
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from quintaquark.arena.conditions import Conditions
from quintaquark.arena.match import Clock, Match, Played, name_of
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.player import FAULTS, describe, failure
from quintaquark.baselines.registry import is_text, player_payload
from quintaquark.distributed import Call, Cluster, Shared, pack
from quintaquark.distributed.payload import Payload, own_modules
from quintaquark.games import Game, UsageError

#: Forfeits that may be the worker's fault and not the player's.
_LACKS = "ImportError", "ModuleNotFoundError", "FileNotFoundError"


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


class MatchRunner:
    """Plays matches under one set of conditions.

    `entrants` are sent to the workers at once, so that one that cannot travel is refused before
    any game. Others are sent when they first play.
    """

    def __init__(
        self, conditions: Conditions, entrants: Iterable[Entrant], cluster: Cluster | None
    ) -> None:
        self._cluster = cluster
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
        asked, answered = itertools.tee(chunks)
        replies = self._cluster.map(_play, itertools.starmap(self._arguments, asked))
        with contextlib.closing(replies):
            for (games, times), (match, chunk) in zip(replies, answered, strict=True):
                _require_fair(match, chunk, games)
                for clock, spent in zip(match.clocks, times, strict=True):
                    clock += spent
                dealt = match.conditions.open(np.array(chunk))
                yield match, list(map(_Moves.replayed, games, chunk, dealt))

    def _arguments(self, match: Match, chunk: range) -> Call:
        return self._conditions, *map(self._shared, match.entrants), chunk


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


def _play(
    conditions: Conditions, first: Entrant, second: Entrant, chunk: range
) -> tuple[list[_Moves], tuple[Clock, Clock]]:
    match = Match(conditions, (first, second))
    games = [_Moves(played.game.codes.tobytes(), *played[2:]) for played in match.play(chunk)]
    return games, match.clocks


def _require_fair(match: Match, chunk: range, games: list[_Moves]) -> None:
    """A player must not lose a game for want of a module or file that is only missing there."""
    lacks = {slot: one.fault for slot, one in enumerate(games) if f"{one.fault}".startswith(_LACKS)}
    here = Match(match.conditions, match.entrants).play(chunk) if lacks else []
    for slot, fault in lacks.items():
        if here[slot].fault != fault:
            raise UsageError(
                f"in {' against '.join(match.names)}, a player fails only on a worker ({fault}): "
                "import it at the top of the player's module, or put it on every machine"
            )
