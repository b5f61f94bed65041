"""`RiskNetwork` as kernels. A ledger holds a position, and prices a change by what is near."""

import math
from typing import Any

import numpy as np

from quintaquark.baselines.champion.baking import aligned_record, record_of
from quintaquark.baselines.networks.activation import rectified
from quintaquark.baselines.networks.checkpoint import Tensors
from quintaquark.baselines.networks.surroundings import (
    GONE,
    OFFSET,
    PIECES,
    TABLE_ROWS,
    list_rows,
    neighbour_row,
)
from quintaquark.games.jit import inlined, kernel
from quintaquark.games.jit.machine import scratch
from quintaquark.games.jit.vectors import minus, plus, row, scaled, set_row, times, total
from quintaquark.games.rules import State

_MOST_ROWS = PIECES + 1


def bake(tensors: Tensors, width: int) -> State:
    parts = {
        # The extra row of zeros stands for a piece that is out of sight.
        "table": np.pad(tensors["table"], ((0, 1), (0, 0))),
        "hidden": tensors["risk.0.weight"].T,
        "hidden_bias": tensors["risk.0.bias"],
        "risk": tensors["risk.2.weight"],
        "risk_bias": tensors["risk.2.bias"],
    }
    half = width // 2
    shapes = (TABLE_ROWS + 1, width), (width, half), (1, half), (1, half), (1, 1)
    return record_of(parts, dict(zip(parts, shapes, strict=True)))


def new_ledger(network: State) -> State:
    """An array of one record. The fields named `trial_` hold the change that was last priced."""
    sums = np.float32, (PIECES, network["table"].shape[-1])
    fields = [
        ("sums", *sums),
        ("trial_sums", *sums),
        ("risks", np.float32, PIECES),
        ("trial_risks", np.float32, PIECES),
        # What a piece's death is worth to the side that moved.
        ("stakes", np.float32, PIECES),
        ("squares", np.int16, PIECES),
        ("trial_squares", np.int16, PIECES),
        ("kinds", np.int8, PIECES),
        ("touched", np.uint8, PIECES + 1),
        ("touched_count", np.int64),
    ]
    return aligned_record(np.dtype(fields, align=True))


@inlined
def _risk(network: State, summed: Any) -> np.float32:
    hidden = plus(times(rectified(summed), network.hidden, 0), row(network.hidden_bias, 0))
    logit = total(scaled(rectified(hidden), row(network.risk, 0))) + network.risk_bias[0, 0]
    return np.float32(1) / (np.float32(1) + math.exp(-logit))


@inlined
def _sum_afresh(network: State, ledger: State, piece: int) -> Any:
    rows = scratch(_MOST_ROWS, np.int64)
    count = list_rows(piece, ledger.trial_squares, ledger.kinds, rows, 0)
    summed = row(network.table, rows[0])
    for index in range(1, count):
        summed = plus(summed, row(network.table, rows[index]))
    return summed


@inlined
def _seen(network: State, ledger: State, piece: int, other: int, square: int) -> Any:
    offset = OFFSET[np.uint64(ledger.squares[piece]), np.uint64(square)]
    index = neighbour_row(ledger.kinds[piece], ledger.kinds[other], offset)
    return row(network.table, index if offset >= 0 else TABLE_ROWS)


@inlined
def clear(ledger: State) -> None:
    """An empty board: every piece is dead, which is a risk of 1."""
    ledger.squares[:] = GONE
    ledger.risks[:] = 1


@kernel
def price(network: State, ledger: State) -> float:
    """What it would gain to have the pieces on `trial_squares`."""
    moved, near, count = scratch(PIECES, np.uint8), scratch(PIECES, np.bool_), 0
    for piece in range(PIECES):
        near[piece] = ledger.squares[piece] != ledger.trial_squares[piece]
        moved[count] = piece
        count += near[piece]
    for other in moved[:count]:
        was, now = OFFSET[ledger.squares[other]], OFFSET[ledger.trial_squares[other]]
        for piece in range(PIECES):
            square = np.uint64(ledger.squares[piece])
            near[piece] |= (was[square] & now[square]) >= 0
    touched = 0
    for piece in range(PIECES):
        ledger.touched[np.uint64(touched)] = piece
        touched += near[piece]
    ledger.touched_count = touched

    gain = np.float32(0)
    for piece in ledger.touched[:touched]:
        risk = np.float32(1)
        if ledger.trial_squares[piece] != GONE:
            if ledger.trial_squares[piece] != ledger.squares[piece]:
                summed = _sum_afresh(network, ledger, piece)
            else:
                summed = row(ledger.sums, piece)
                for other in moved[:count]:
                    before = _seen(network, ledger, piece, other, ledger.squares[other])
                    after = _seen(network, ledger, piece, other, ledger.trial_squares[other])
                    summed = plus(summed, minus(after, before))
            set_row(ledger.trial_sums, piece, summed)
            risk = _risk(network, summed)
        ledger.trial_risks[piece] = risk
        gain += ledger.stakes[piece] * (risk - ledger.risks[piece])
    return gain  # type: ignore[return-value]


@kernel
def accept(ledger: State) -> None:
    """Make the change that was last priced."""
    for piece in ledger.touched[: ledger.touched_count]:
        set_row(ledger.sums, piece, row(ledger.trial_sums, piece))
        ledger.risks[piece] = ledger.trial_risks[piece]
        ledger.squares[piece] = ledger.trial_squares[piece]
