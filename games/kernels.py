"""The loops over games that Python calls, written once and compiled for each game's rules."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from quintaquark.common.jit import entry, kernel, named_for
from quintaquark.common.jit.intrinsics import int64
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash
from quintaquark.games.encoding import Arrays
from quintaquark.games.rules import (
    COMPLETE,
    FORBIDDEN,
    ILLEGAL,
    PLAYING,
    GameState,
    Int64s,
    Log,
    Rules,
    finish,
)

#: A random opening that ends the game is drawn again, this many times at most.
OPENING_ATTEMPTS = 1000

States = Structs[GameState]


class Kernels(NamedTuple):
    """Each is described where `kernels_for` defines it."""

    # For other kernels:
    advance: Callable[[GameState, Log, int], None]
    act: Callable[[GameState, Log, int, Int64s], None]
    play_random: Callable[[GameState, Log, int, int], None]
    play_opening: Callable[..., None]
    # For Python:
    replay: Callable[[States, Log, int], None]
    advance_all: Callable[[States, Log, Int64s, Int64s], int]
    act_all: Callable[[States, Log, int, Int64s], None]
    observe_all: Callable[[States, int, Int64s, Arrays], None]
    decode_all: Callable[[States, int, Int64s, Int64s, Int64s], None]
    encode_all: Callable[[States, int, Int64s, Int64s], None]
    open_all: Callable[[States, Log, States, Int64s, Int64s, int, bool], None]


@functools.cache
def kernels_for(rules: Rules[Any]) -> Kernels:
    per_game = named_for(rules.name)
    restart, play, forced_move = rules.restart, rules.play, rules.forced_move
    decode, encode, observe = rules.decode, rules.encode, rules.observe
    deal, opening_move = rules.deal, rules.opening_move
    allows, canonical = rules.allows, rules.canonical

    @kernel
    @per_game
    def advance(state: GameState, log: Log, move: int) -> None:
        """Make a legal move and log it."""
        log[state.plies] = canonical(state, move)
        play(state, move)

    @kernel
    @per_game
    def act(state: GameState, log: Log, encoding_id: int, action: Int64s) -> None:
        """Take an action. An illegal one forfeits the game."""
        verdict, move = decode(state, encoding_id, action)
        if verdict == COMPLETE:
            advance(state, log, move)
        elif verdict == FORBIDDEN:
            finish(state, ILLEGAL, 1 - state.mover)

    @kernel
    @per_game
    def play_random(state: GameState, log: Log, plies: int, seed: int) -> None:
        """Play `plies` random moves. Forced moves on the way do not count."""
        while plies > 0 and state.ending == PLAYING:
            forced, move = forced_move(state)
            if not forced:
                move = opening_move(state, counter_hash(seed, plies))
                plies -= 1
            advance(state, log, move)

    @kernel
    @per_game
    def play_opening(
        state: GameState, log: Log, plies: int, seed: int, held_out: bool = False
    ) -> None:
        """Deal a random start, if the game has one, and `play_random`."""
        deal(state, counter_hash(seed, 0), held_out)
        play_random(state, log, plies, seed)

    @entry
    @per_game
    def replay(states: States, logs: Log, plies: int) -> None:
        """Restart a game, and make the first `plies` moves of its log again."""
        restart(states[0])
        for ply in range(plies):
            play(states[0], int64(logs[0, ply]))

    @entry
    @per_game
    def advance_all(states: States, logs: Log, slots: Int64s, moves: Int64s) -> int:
        """Make the moves up to the first that cannot be made. Returns how many were made."""
        for k, i in enumerate(slots):
            playing = 0 <= i < len(states) and states[i].ending == PLAYING
            if not (playing and allows(states[i], moves[k])):
                return k
            advance(states[i], logs[i], moves[k])
        return len(slots)

    @entry
    @per_game
    def act_all(states: States, logs: Log, encoding_id: int, actions: Int64s) -> None:
        for i in range(len(states)):
            if states[i].ending == PLAYING:
                act(states[i], logs[i], encoding_id, actions[i])

    @entry
    @per_game
    def observe_all(states: States, encoding_id: int, sides: Int64s, arrays: Arrays) -> None:
        for i in range(len(states)):
            observe(states[i], encoding_id, sides[i], arrays, i)

    @entry
    @per_game
    def decode_all(
        states: States, encoding_id: int, actions: Int64s, verdicts: Int64s, moves: Int64s
    ) -> None:
        for i in range(len(states)):
            verdicts[i], moves[i] = decode(states[i], encoding_id, actions[i])

    @entry
    @per_game
    def encode_all(states: States, encoding_id: int, moves: Int64s, actions: Int64s) -> None:
        for i in range(len(states)):
            encode(states[i], encoding_id, moves[i], actions[i])

    @entry
    @per_game
    def open_all(
        states: States,
        logs: Log,
        start: States,
        slots: Int64s,
        seeds: Int64s,
        plies: int,
        held_out: bool,
    ) -> None:
        """Set the games in `slots` to `start`, and play an opening that leaves each in play."""
        for k, i in enumerate(slots):
            for attempt in range(OPENING_ATTEMPTS):
                states[i] = start[0]
                play_opening(states[i], logs[i], plies, counter_hash(seeds[k], attempt), held_out)
                if states[i].ending == PLAYING:
                    break

    defined = locals()
    return Kernels(*(defined[name] for name in Kernels._fields))
