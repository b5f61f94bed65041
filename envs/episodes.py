"""The kernel behind every environment: the agent's move, the reply, the reward, the observation."""

import functools
from collections.abc import Callable

import numpy as np

from quintaquark.baselines.builtin import EXTERNAL, NO_TACTIC, STYLE, builtin_kernels
from quintaquark.common.jit import entry, inlined, kernel, named_for
from quintaquark.common.jit.intrinsics import prefetch
from quintaquark.common.rng import counter_hash, uniform
from quintaquark.games import GAMES
from quintaquark.games.encoding import Arrays
from quintaquark.games.kernels import OPENING_ATTEMPTS, kernels_for
from quintaquark.games.rules import PLAYING, Int64s, Log, State, outcome

# A seat's phase. Between calls it is UNSTARTED, ACTING or ENDED.
UNSTARTED, ACTING, ENDED, DEALING, WAITING, ANSWERED, NO_OPENING = range(7)
# What a call does: STEP and RESET observe every game, RESUME only those that it moves on.
STEP, RESET, RESUME = range(3)
ANY_SIDE = -1

#: The agent's place at one game.
SEAT = np.dtype(
    [
        ("stream", np.int64),
        ("draws", np.int64),
        # For an opponent outside the kernels: the seeds of its game and of its move.
        ("game_seed", np.int64),
        ("move_seed", np.int64),
        ("material", np.float64),
        ("reward", np.float64),
        # Rows of the opponents' table: where this seat's pool starts, and who was drawn from it.
        ("pool", np.int32),
        ("opponent", np.int32),
        ("attempts", np.int16),
        ("phase", np.int8),
        ("side", np.int8),
        ("tactic", np.int8),
        ("ending", np.int8),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("in_opening", np.bool_),
        ("new_opponent", np.bool_),
    ],
    align=True,
)
#: What all seats share. With `given`, the start is a user's position and gets no random opening.
SETUP = np.dtype(
    [
        ("material_weight", np.float64),
        ("opening_plies", np.int32),
        ("form", np.int8),
        ("side", np.int8),
        ("given", np.bool_),
    ],
    align=True,
)
#: `share` is the chance of drawing this opponent or one before it in its pool.
OPPONENT = np.dtype(
    [
        ("share", np.float64),
        ("pool", np.int32),
        # Last, or Numba takes this for a subtype of STYLE and warns that those are experimental.
        *((name, STYLE[name]) for name in STYLE.names or ()),
    ],
    align=True,
)

#: The number of seats left waiting, then the last seat's reward, flags, tactic and ending.
Summary = tuple[int, float, bool, bool, int, int]


@inlined
def _next_draw(seat: State) -> int:
    seat.draws += 1
    return counter_hash(seat.stream, seat.draws)


@inlined
def _draw_opponent(seat: State, opponents: State) -> None:
    seat.game_seed = _next_draw(seat)
    lot = uniform(counter_hash(seat.game_seed, 0))
    seat.opponent = seat.pool
    while lot >= opponents[seat.opponent].share:
        seat.opponent += 1
    seat.new_opponent = True


@entry
def redraw_opponents(seats: State, slots: Int64s, opponents: State) -> None:
    for slot in slots:
        _draw_opponent(seats[slot], opponents)


@functools.cache
def episode_kernel(game: str) -> Callable[..., Summary]:
    per_game, rules = named_for(game), GAMES[game].ruleset
    forced_move, material, observe = rules.forced_move, rules.material, rules.observe
    shared = kernels_for(rules)
    advance, act, play_opening = shared.advance, shared.act, shared.play_opening
    choose = builtin_kernels(game).choose

    @kernel
    @per_game
    def deal(state: State, log: Log, seat: State, setup: State, opponents: State) -> None:
        """Seat the players at a game that has just been set to its start."""
        _draw_opponent(seat, opponents)
        coin = _next_draw(seat) & 1
        seat.side = setup.side if setup.side != ANY_SIDE else state.mover if setup.given else coin
        seat.tactic = NO_TACTIC
        seat.attempts += 1
        play_opening(state, log, 0 if setup.given else setup.opening_plies, _next_draw(seat))

    @inlined
    @per_game
    def hand_over(state: State, log: Log, seat: State, opponents: State) -> int:
        """Play on until it is the agent's turn. Returns the phase that follows."""
        while state.ending == PLAYING:
            if state.mover == seat.side:
                forced, move = forced_move(state)
                if not forced:
                    return ACTING
            else:
                style = opponents[seat.opponent]
                seat.move_seed = _next_draw(seat)
                if style.skill == EXTERNAL:
                    return WAITING
                move, seat.tactic = choose(state, style, seat.move_seed)
            advance(state, log, move)
        if not seat.in_opening:
            return ENDED
        return DEALING if seat.attempts < OPENING_ATTEMPTS else NO_OPENING

    @inlined
    @per_game
    def settle(state: State, seat: State, setup: State) -> None:
        lead = material(state) * (1 - 2 * seat.side) * setup.material_weight
        seat.reward = 0.0 if seat.in_opening else outcome(state, seat.side) + (lead - seat.material)
        seat.material = lead
        seat.ending = state.ending
        seat.truncated = state.truncated
        seat.terminated = state.ending != PLAYING and not state.truncated
        seat.in_opening = False
        seat.attempts = 0

    @entry
    @per_game
    def run(
        states: State,
        logs: Log,
        seats: State,
        setups: State,
        opponents: State,
        start: State,
        actions: Int64s,
        arrays: Arrays,
        command: int,
        first: int,
        stop: int,
    ) -> Summary:
        setup, unsettled = setups[0], 0
        for i in range(first, stop):
            state, log, seat = states[i], logs[i], seats[i]
            # A large batch does not fit the cache, and a step would wait for each line in turn.
            if command == STEP and i + 2 < stop:
                prefetch(states, i + 2)
                prefetch(logs[i + 1], states[i + 1].plies)
            if command == STEP and seat.phase == ENDED:
                seat.phase = DEALING
            elif command == STEP:
                if state.ending == PLAYING:
                    act(state, log, setup.form, actions[i])
                seat.phase = ANSWERED
            moved = seat.phase == DEALING or seat.phase == ANSWERED
            while seat.phase == DEALING or seat.phase == ANSWERED:
                if seat.phase == DEALING:
                    states[i] = start[0]
                    seat.in_opening = True
                    deal(state, log, seat, setup, opponents)
                seat.phase = hand_over(state, log, seat, opponents)
            if seat.phase > ENDED:
                unsettled += 1
                continue
            if moved:
                settle(state, seat, setup)
            if moved or command != RESUME:
                observe(state, setup.form, seat.side, arrays, i)
        last = seats[stop - 1]
        return unsettled, last.reward, last.terminated, last.truncated, last.tactic, last.ending

    return run
