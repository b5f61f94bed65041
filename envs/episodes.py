"""The kernel behind every environment: the agent's move, the reply, the reward, the observation."""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from quintaquark.baselines.builtin import EXTERNAL, STYLE, builtin_kernels
from quintaquark.baselines.player import NO_TACTIC
from quintaquark.common.jit import entry, inlined, kernel, named_for
from quintaquark.common.jit.intrinsics import CACHE_LINE, prefetch
from quintaquark.common.jit.structs import Struct, Structs
from quintaquark.common.jit.sync import Job, describe
from quintaquark.common.rng import counter_hash, randint, uniform
from quintaquark.games import GAMES
from quintaquark.games.encoding import Arrays
from quintaquark.games.kernels import OPENING_ATTEMPTS, kernels_for
from quintaquark.games.quark.team import add_captures, add_strengths
from quintaquark.games.rules import ILLEGAL, PLAYING, GameState, Int64s, Log, outcome

# A seat's phase. Between calls it is UNSTARTED, ACTING (the agent is to move) or ENDED. Within one
# it may be DEALING (an episode is to begin), WAITING (for an opponent outside the kernels),
# ANSWERED (a move has been made) or NO_OPENING (every opening that was tried ended the game).
UNSTARTED, ACTING, ENDED, DEALING, WAITING, ANSWERED, NO_OPENING = range(7)
# What a call does. STEP and RESET observe every game, RESUME only those that it moves on, and
# CHECK only looks for a game in which it is not the agent's turn.
STEP, RESET, RESUME, CHECK = range(4)
ANY_SIDE = -1
#: The counter under an opening's seed that picks a line of the book. `play_opening` counts from 0.
_BOOK_DRAW = -1


class Seat(Struct):
    """The agent's place at one game."""

    #: Each random number is a hash of the seed and of how many were drawn before it.
    seed: Annotated[int, np.int64]
    draws: Annotated[int, np.int64]
    #: For an opponent outside the kernels: the seeds of its game and of its move.
    game_seed: Annotated[int, np.int64]
    move_seed: Annotated[int, np.int64]
    #: The agent's weighted lead in material before its action.
    lead: Annotated[float, np.float64]
    reward: Annotated[float, np.float64]
    #: At the end of the game 1 for a win, 0.5 for a draw and 0 for a loss. Before that, 0. A game
    #: that is cut off at the turn limit is judged by material, as in a match.
    score: Annotated[float, np.float64]
    #: Rows of the opponents' table: where this seat's pool starts, and who was drawn from it.
    pool: Annotated[int, np.int32]
    opponent: Annotated[int, np.int32]
    #: The agent's steps in this episode, and the plies that were dealt before any player moved.
    steps: Annotated[int, np.int32]
    opening_plies: Annotated[int, np.int32]
    #: The openings in a row that ended before the agent's first move.
    attempts: Annotated[int, np.int16]
    phase: Annotated[int, np.int8]
    side: Annotated[int, np.int8]
    tactic: Annotated[int, np.int8]
    ending: Annotated[int, np.int8]
    terminated: Annotated[bool, np.bool_]
    truncated: Annotated[bool, np.bool_]
    #: Whether an opponent outside the kernels has yet to be told that its game has begun.
    new_opponent: Annotated[bool, np.bool_]
    #: Whether the agent plays both sides. `side` is then always the mover's.
    both_sides: Annotated[bool, np.bool_]
    #: The side that took the last action, and that `reward` and `score` are for.
    actor: Annotated[int, np.int8]


class Setup(Struct):
    """What all seats share."""

    material_weight: Annotated[float, np.float64]
    #: The random plies of an opening.
    opening_plies: Annotated[int, np.int32]
    #: An episode is truncated after so many steps, unless this is 0.
    max_steps: Annotated[int, np.int32]
    encoding: Annotated[int, np.int8]
    side: Annotated[int, np.int8]
    #: Whether the start is a user's position, which gets no opening.
    given: Annotated[bool, np.bool_]


class PoolMember(Struct):
    """A row of the opponents' table."""

    #: The probability of drawing this opponent or one before it in its pool.
    cumulative: Annotated[float, np.float64]
    #: The first row of its pool.
    pool: Annotated[int, np.int32]
    #: How a built-in player moves. Any other has the skill EXTERNAL.
    style: Annotated[Any, STYLE]


#: The number of seats left waiting, or -1 - slot for a slot in which it is not the agent's turn.
#: Then, for a single environment, the last seat's reward, two flags, tactic and ending.
Summary = tuple[int, float, bool, bool, int, int]


@inlined
def _next_draw(seat: Seat) -> int:
    seat.draws += 1
    return counter_hash(seat.seed, seat.draws)


@inlined
def _draw_opponent(seat: Seat, opponents: Structs[PoolMember]) -> None:
    seat.game_seed = _next_draw(seat)
    sample = uniform(counter_hash(seat.game_seed, 0))
    seat.opponent = seat.pool
    while sample >= opponents[seat.opponent].cumulative:
        seat.opponent += 1
    seat.new_opponent = True


@entry
def redraw_opponents(seats: Structs[Seat], slots: Int64s, opponents: Structs[PoolMember]) -> None:
    for slot in slots:
        _draw_opponent(seats[slot], opponents)


@inlined
def _prefetch_row(array: Any, row: int) -> None:
    """The CPU itself fetches the rest of a long row, once it sees it being written in order."""
    for offset in range(0, min(array.strides[0], 2048), CACHE_LINE):
        prefetch(array, row * array.strides[0] + offset)


@inlined
def _is_out_of_turn(state: GameState, seat: Seat) -> bool:
    """Whether a change to the live game has taken the agent's turn away. It may have resigned."""
    playable = state.ending == PLAYING or state.ending == ILLEGAL
    return seat.phase == ACTING and not (playable and state.mover == seat.side)


@inlined
def _begin_piece_rewards(state: Any, seat: Seat, action: Int64s, rewards: Any) -> None:
    rewards[:] = 0
    add_strengths(state, seat.side, -1, rewards)
    if state.ending == PLAYING:
        add_captures(state, action, rewards)


@inlined
def _end_piece_rewards(state: Any, seat: Seat, rewards: Any) -> None:
    if seat.steps:
        add_strengths(state, seat.actor, 1, rewards)
    else:
        rewards[:] = 0


@functools.cache
def episode_kernel(game: str, is_team: bool, random_start: bool) -> Callable[..., Summary]:
    """The function that resets or steps the games, compiled for a game.

    If it is given a job, it only checks the call and describes it there, for threads to perform.
    A team's also writes the piece rewards. The others are compiled without that part, as a fixed
    start's is without the dealing of random ones.
    """
    per_game = named_for(game + "_team" * is_team + "_random" * random_start)
    rules = GAMES[game].ruleset
    forced_move, material, observe = rules.forced_move, rules.material, rules.observe
    shared, material_field = kernels_for(rules), GAMES[game].material_field
    advance, act = shared.advance, shared.act
    play_opening = shared.play_opening if random_start else shared.play_random
    choose = builtin_kernels(game).choose

    @kernel
    @per_game
    def deal(state: GameState, log: Log, seat: Seat, setup: Setup, book: Int64s) -> None:
        """Give the agent a side and play the opening, in a game that stands at its start."""
        coin = _next_draw(seat) & 1
        seat.side = setup.side if setup.side != ANY_SIDE else state.mover if setup.given else coin
        seat.tactic, seat.steps = NO_TACTIC, 0
        seat.attempts += 1
        seed = _next_draw(seat)
        if not setup.given:
            line = randint(counter_hash(seed, _BOOK_DRAW), len(book))
            for ply in range(book.shape[1]):
                advance(state, log, book[line, ply])
        play_opening(state, log, 0 if setup.given else setup.opening_plies, seed)
        seat.opening_plies = state.plies

    @inlined
    @per_game
    def play_on(state: GameState, log: Log, seat: Seat, opponents: Structs[PoolMember]) -> int:
        """Play until it is the agent's turn. Returns the phase that follows."""
        while state.ending == PLAYING:
            if seat.both_sides:
                seat.side = state.mover
            if state.mover == seat.side:
                forced, move = forced_move(state)
                if not forced:
                    return ACTING
            else:
                style = opponents[seat.opponent].style
                seat.move_seed = _next_draw(seat)
                if style.skill == EXTERNAL:
                    return WAITING
                move, seat.tactic = choose(state, style, seat.move_seed)
            advance(state, log, move)
        if seat.steps:
            return ENDED
        return DEALING if seat.attempts < OPENING_ATTEMPTS else NO_OPENING

    @inlined
    @per_game
    def lead(state: GameState, seat: Seat, setup: Setup) -> float:
        if not setup.material_weight:  # spares two divisions
            return 0.0
        return material(state) * (1 - 2 * seat.actor) * setup.material_weight

    @inlined
    @per_game
    def write_result(state: GameState, seat: Seat, setup: Setup) -> None:
        gain = lead(state, seat, setup) - seat.lead
        seat.reward = outcome(state, seat.actor) + gain if seat.steps else 0.0
        seat.ending = state.ending
        seat.terminated = state.ending != PLAYING and not state.truncated
        seat.truncated = state.truncated or 0 < setup.max_steps <= seat.steps
        seat.attempts, seat.score = 0, 0.0
        if seat.truncated:
            seat.phase = ENDED
        if state.truncated:
            held = state[material_field]  # type: ignore[index]
            seat.score = (1 + np.sign(held[seat.actor] - held[1 - seat.actor])) / 2
        elif state.ending != PLAYING:
            seat.score = (1 + outcome(state, seat.actor)) / 2

    @kernel
    @per_game
    def run_span(batch: tuple[Any, ...], first: int, stop: int) -> int:
        """Returns the number of seats left waiting."""
        states, logs, seats, setup, opponents, start, book, actions, arrays, command = batch
        waiting = 0
        for i in range(first, stop):
            state, log, seat = states[i], logs[i], seats[i]
            # A large batch does not fit the cache, and a step would wait for each line in turn.
            if command == STEP and i + 2 < len(states):
                _prefetch_row(states, i + 2)
                _prefetch_row(seats, i + 2)
                _prefetch_row(arrays[0], i + 1)
                _prefetch_row(arrays[-1], i + 1)
                prefetch(logs[i + 1], states[i + 1].plies * logs.itemsize)
            if command == STEP and seat.phase == ENDED:
                seat.phase = DEALING
            elif command == STEP:
                seat.actor = seat.side
                seat.lead = lead(state, seat, setup)
                seat.steps += 1
                if is_team:
                    _begin_piece_rewards(state, seat, actions[i], arrays[-2][i])
                if state.ending == PLAYING:
                    act(state, log, setup.encoding, actions[i])
                seat.phase = ANSWERED
            moved = seat.phase == DEALING or seat.phase == ANSWERED
            while seat.phase == DEALING or seat.phase == ANSWERED:
                if seat.phase == DEALING:
                    states[i] = start[0]
                    _draw_opponent(seat, opponents)
                    deal(state, log, seat, setup, book)
                seat.phase = play_on(state, log, seat, opponents)
            if seat.phase > ENDED:
                waiting += 1
                continue
            if moved:
                write_result(state, seat, setup)
                if is_team:
                    _end_piece_rewards(state, seat, arrays[-2][i])
            if moved or command != RESUME:
                observe(state, setup.encoding, seat.side, arrays, i)
        return waiting

    @entry
    @per_game
    def run(
        states: Structs[GameState],
        logs: Log,
        seats: Structs[Seat],
        setups: Structs[Setup],
        opponents: Structs[PoolMember],
        start: Structs[GameState],
        book: Int64s,
        actions: Int64s,
        arrays: Arrays,
        command: int,
        jobs: Structs[Job],
    ) -> Summary:
        # A refused step must move no game.
        if command == STEP or command == CHECK:  # noqa: SIM109 - `in` is slow to compile
            for i in range(len(states)):
                if _is_out_of_turn(states[i], seats[i]):
                    return -1 - i, 0.0, False, False, NO_TACTIC, PLAYING
        batch = states, logs, seats, setups[0], opponents, start, book, actions, arrays, command
        waiting = 0
        if len(jobs):
            describe(jobs[0].words, run_span, batch)
        elif command != CHECK:
            waiting = run_span(batch, 0, len(states))
        last = seats[-1]
        return waiting, last.reward, last.terminated, last.truncated, last.tactic, last.ending

    return run
