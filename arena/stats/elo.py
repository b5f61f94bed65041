"""The Elo fit of a tournament: Bradley–Terry ratings, with a bootstrap over the openings."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from quintaquark.arena.stats.intervals import TAIL, Floats, Interval, Units, effective_units

Mark = Literal["won all", "lost all", "unlinked", "forfeits"]

REPLICATES = 1000
ELO_PER_LOGIT = 400 / math.log(10)
#: How many numbers the bootstrap holds at once.
_BLOCK = 100_000
#: The least share of its mean that a replicate gives the prior. It keeps every fit finite.
_LEAST_PRIOR = 1e-3
_TOLERANCE, _MAX_STEPS = 1e-7, 200


class Strength(NamedTuple):
    #: None for a player whom no chain of counted matches connects with an anchor.
    elo: float | None
    interval: Interval | None
    mark: Mark | None


def expected_score(lead: Any) -> Any:
    """The score of a player that leads by so much Elo, for a number or an array."""
    return 1 / (1 + 10 ** (-lead / 400))


def fit_ratings(
    pairings: Sequence[tuple[int, int]],
    points: Floats,
    anchors: Mapping[int, float],
    seed: int,
    units: Sequence[Units] | None = None,
) -> list[Strength]:
    """Each player's rating, with those of `anchors` held at the given Elo.

    `points[m, k]` is what the first player of pairing m scored, 0 to 2, from pair k, or NaN for a
    pair that is not to count. `units[m][k]` numbers that pair's opening.
    """
    first, second = np.array(pairings).T
    players = int(max(first.max(), second.max())) + 1

    def table(won: Floats, lost: Floats) -> Floats:
        """`[replicate, a, b]`: what a scored against b."""
        scored = np.zeros((len(won), players, players))
        scored[:, first, second], scored[:, second, first] = won, lost
        return scored

    units = [np.arange(points.shape[1])] * len(points) if units is None else units
    taken, conceded = _by_unit(points, units), _by_unit(2 - points, units)
    won, lost = taken.sum(1)[None], conceded.sum(1)[None]
    rated = _linked(table(won, lost)[0], anchors, "weak")
    free = np.array([one for one in np.flatnonzero(rated) if one not in anchors], np.int64)

    # The prior is one imagined draw for each player, shared among its opponents.
    counted = (won + lost)[0] > 0
    opponents = np.bincount(np.concatenate([first, second]), np.tile(counted, 2)).clip(1)
    prior = counted * (1 / opponents[first] + 1 / opponents[second]) / 4
    start = np.full(players, np.mean([*anchors.values()] or 0.0))
    start[list(anchors)] = list(anchors.values())
    estimate = _fit(table(won + prior, lost + prior), start / ELO_PER_LOGIT, free)[0]

    # Rubin's Bayesian bootstrap. An opening has one weight in all matches, since they share it.
    # The prior is drawn too, so that a clean sweep still gets an interval.
    rng = np.random.default_rng(seed)
    block = max(1, _BLOCK // max(taken.shape[1], players * players))
    replicates = []
    for done in range(0, REPLICATES, block):
        count = min(block, REPLICATES - done)
        weights = rng.standard_exponential((count, taken.shape[1]))
        imagined = np.maximum(rng.gamma(prior, size=(2, count, len(prior))), prior * _LEAST_PRIOR)
        scored = table(weights @ taken.T + imagined[0], weights @ conceded.T + imagined[1])
        replicates.append(_fit(scored, estimate, free))
    tail = _expanded_tail(min(map(effective_units, units)))
    low, high = np.quantile(np.concatenate(replicates), [tail, 1 - tail], axis=0)

    columns = np.stack([estimate, np.minimum(low, estimate), np.maximum(high, estimate)], 1)
    marks = _marks(table(won, lost)[0], anchors)
    return [
        Strength(elo, (least, most), marks[one]) if rated[one] else Strength(None, None, "forfeits")
        for one, (elo, least, most) in enumerate((columns * ELO_PER_LOGIT).tolist())
    ]


def _by_unit(points: Floats, units: Sequence[Units]) -> Floats:
    """Points by match and unit, scaled so that a match weighs one pair for each of its units."""
    width = int(max(map(np.max, units))) + 1
    return np.array(
        [
            np.bincount(labels, row, width) * effective_units(labels) / len(labels)
            for row, labels in zip(np.nan_to_num(points), units, strict=True)
        ]
    )


def _expanded_tail(openings: float) -> float:
    """Hesterberg's correction: on few openings, plain percentiles make too narrow an interval."""
    from scipy.special import ndtr, stdtrit

    freedom = max(openings - 1, 1)
    return float(ndtr(stdtrit(freedom, TAIL) * math.sqrt((openings + 1) / freedom)))


def _fit(scored: Floats, start: Floats, free: Units) -> Floats:
    """The likeliest strengths in logits, by Newton's method, for each table of points.

    Only the `free` players move from `start`.
    """
    games = scored + scored.transpose(0, 2, 1)
    strengths = np.tile(start, (len(scored), 1))
    players = np.arange(len(start))
    for _ in range(_MAX_STEPS):
        expected = 1 / (1 + np.exp(strengths[:, None, :] - strengths[:, :, None]))
        slope = (scored - games * expected).sum(2)
        curvature = -games * expected * expected.transpose(0, 2, 1)
        curvature[:, players, players] = -curvature.sum(2)
        step = np.linalg.solve(curvature[:, free[:, None], free], slope[:, free, None])[..., 0]
        # Shortened so that the likelihood is sure to rise, however flat it is.
        reach = 2 * np.abs(step).max(1, keepdims=True, initial=0) + _TOLERANCE**2
        strengths[:, free] += step * np.log1p(reach) / reach
        if reach.max() < _TOLERANCE:
            break
    return strengths


def _linked(scored: Floats, anchors: Mapping[int, float], connection: str) -> list[bool]:
    """Whether chains of points taken join each player with an anchor: both ways, if "strong"."""
    from scipy.sparse.csgraph import connected_components

    took = scored > 0
    took[np.ix_(list(anchors), list(anchors))] = True
    group = connected_components(took, connection=connection)[1]
    return [one in group[list(anchors)] for one in group]


def _marks(scored: Floats, anchors: Mapping[int, float]) -> list[Mark | None]:
    """Why the games alone give a player no finite rating, where they do not."""

    def mark(player: int, linked: bool) -> Mark | None:
        if not scored[:, player].any():
            return "won all" if scored[player].any() else None
        if not scored[player].any():
            return "lost all"
        return None if linked else "unlinked"

    return [mark(*one) for one in enumerate(_linked(scored, anchors, "strong"))]
