"""The loops over games that Python calls, written once and compiled for each game's rules."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from quintaquark.common.jit import entry, kernel, named_for
from quintaquark.common.rng import counter_hash
from quintaquark.games.encoding import Arrays
from quintaquark.games.rules import (
    COMPLETE,
    FORBIDDEN,
    ILLEGAL,
    PLAYING,
    Int64s,
    Log,
    Rules,
    State,
    finish,
)

#: A random opening that ends the game is drawn again, this many times at most.
OPENING_ATTEMPTS = 1000


class Kernels(NamedTuple):
    # For other kernels:
    advance: Callable[[State, Log, int], None]
    act: Callable[[State, Log, int, Int64s], None]
    play_opening: Callable[[State, Log, int, int], None]
    # For Python:
    replay: Callable[[State, Log, int], None]
    advance_all: Callable[[State, Log, Int64s, Int64s], None]
    act_all: Callable[[State, Log, int, Int64s], None]
    observe_all: Callable[[State, int, Int64s, Arrays], None]
    decode_all: Callable[[State, int, Int64s, Int64s, Int64s], None]
    encode_all: Callable[[State, int, Int64s, Int64s], None]
    open_all: Callable[[State, Log, State, Int64s, Int64s, int], None]


@functools.cache
def kernels_for(rules: Rules) -> Kernels:
    per_game = named_for(rules.name)
    restart, play, forced_move = rules.restart, rules.play, rules.forced_move
    decode, encode, observe = rules.decode, rules.encode, rules.observe
    opening_move = rules.opening_move

    @kernel
    @per_game
    def advance(state: State, log: Log, move: int) -> None:
        log[state.plies] = move
        play(state, move)

    @kernel
    @per_game
    def act(state: State, log: Log, form: int, action: Int64s) -> None:
        verdict, move = decode(state, form, action)
        if verdict == COMPLETE:
            advance(state, log, move)
        elif verdict == FORBIDDEN:
            finish(state, ILLEGAL, 1 - state.mover)

    @kernel
    @per_game
    def play_opening(state: State, log: Log, plies: int, seed: int) -> None:
        """Play `plies` random moves. Forced ones on the way do not count."""
        while plies > 0 and state.ending == PLAYING:
            forced, move = forced_move(state)
            if not forced:
                move = opening_move(state, counter_hash(seed, plies))
                plies -= 1
            advance(state, log, move)

    @entry
    @per_game
    def replay(states: State, logs: Log, plies: int) -> None:
        restart(states[0])
        for ply in range(plies):
            play(states[0], logs[0, ply])

    @entry
    @per_game
    def advance_all(states: State, logs: Log, slots: Int64s, moves: Int64s) -> None:
        for k, i in enumerate(slots):
            advance(states[i], logs[i], moves[k])

    @entry
    @per_game
    def act_all(states: State, logs: Log, form: int, actions: Int64s) -> None:
        for i in range(len(states)):
            if states[i].ending == PLAYING:
                act(states[i], logs[i], form, actions[i])

    @entry
    @per_game
    def observe_all(states: State, form: int, sides: Int64s, arrays: Arrays) -> None:
        for i in range(len(states)):
            observe(states[i], form, sides[i], arrays, i)

    @entry
    @per_game
    def decode_all(
        states: State, form: int, actions: Int64s, verdicts: Int64s, moves: Int64s
    ) -> None:
        for i in range(len(states)):
            verdicts[i], moves[i] = decode(states[i], form, actions[i])

    @entry
    @per_game
    def encode_all(states: State, form: int, moves: Int64s, actions: Int64s) -> None:
        for i in range(len(states)):
            encode(states[i], form, moves[i], actions[i])

    @entry
    @per_game
    def open_all(
        states: State, logs: Log, start: State, slots: Int64s, seeds: Int64s, plies: int
    ) -> None:
        for k, i in enumerate(slots):
            for attempt in range(OPENING_ATTEMPTS):
                states[i] = start[0]
                play_opening(states[i], logs[i], plies, counter_hash(seeds[k], attempt))
                if states[i].ending == PLAYING:
                    break

    return Kernels(
        advance,
        act,
        play_opening,
        replay,
        advance_all,
        act_all,
        observe_all,
        decode_all,
        encode_all,
        open_all,
    )
