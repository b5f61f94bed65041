"""Bradley–Terry ratings, with intervals from a bootstrap over the openings."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from quintaquark.arena.results import Mark
from quintaquark.arena.stats.intervals import TAIL, Floats, Interval

REPLICATES = 1000
_ELO_PER_LOGIT = 400 / math.log(10)
#: How many numbers the bootstrap holds at once.
_BLOCK = 100_000
#: The least share of its mean that a replicate gives the prior. It keeps every fit finite.
_LEAST_PRIOR = 1e-3
_TOLERANCE, _MAX_STEPS = 1e-7, 200


class Strength(NamedTuple):
    #: Above the anchor.
    elo: float
    interval: Interval
    mark: Mark | None


def fit_ratings(
    pairings: Sequence[tuple[int, int]], points: Floats, anchor: int, seed: int
) -> list[Strength]:
    """`points[m, k]` is what the first player of pairing m scored, 0 to 2, from opening k."""
    first, second = np.array(pairings).T
    players = int(max(first.max(), second.max())) + 1

    def table(won: Floats, lost: Floats) -> Floats:
        """`[replicate, a, b]`: what a scored against b."""
        scored = np.zeros((len(won), players, players))
        scored[:, first, second], scored[:, second, first] = won, lost
        return scored

    # The prior is one imagined draw for each player, shared among its opponents.
    opponents = np.bincount(np.concatenate([first, second]))
    prior = (1 / opponents[first] + 1 / opponents[second]) / 4
    conceded = 2 - points
    won, lost = points.sum(1)[None], conceded.sum(1)[None]
    estimate = _fit(table(won + prior, lost + prior), np.zeros(players), anchor)[0]

    # Rubin's Bayesian bootstrap. An opening has one weight in all matches, since they share it.
    # The prior is drawn too, so that a clean sweep still gets an interval.
    chance = np.random.default_rng(seed)
    block = max(1, _BLOCK // max(points.shape[1], players * players))
    replicates = []
    for done in range(0, REPLICATES, block):
        count = min(block, REPLICATES - done)
        weights = chance.standard_exponential((count, points.shape[1]))
        imagined = np.maximum(
            chance.gamma(prior, size=(2, count, len(prior))), prior * _LEAST_PRIOR
        )
        scored = table(weights @ points.T + imagined[0], weights @ conceded.T + imagined[1])
        replicates.append(_fit(scored, estimate, anchor))
    tail = _expanded_tail(points.shape[1])
    low, high = np.quantile(np.concatenate(replicates), [tail, 1 - tail], axis=0)

    columns = np.stack([estimate, np.minimum(low, estimate), np.maximum(high, estimate)], 1)
    marks = _marks(table(won, lost)[0], anchor)
    return [
        Strength(elo, (least, most), mark)
        for (elo, least, most), mark in zip((columns * _ELO_PER_LOGIT).tolist(), marks, strict=True)
    ]


def _expanded_tail(openings: int) -> float:
    """Hesterberg's correction: on few openings, plain percentiles make too narrow an interval."""
    from scipy.special import ndtr, stdtrit

    freedom = max(openings - 1, 1)
    return float(ndtr(stdtrit(freedom, TAIL) * math.sqrt((openings + 1) / freedom)))


def _fit(scored: Floats, start: Floats, anchor: int) -> Floats:
    """The likeliest strengths in logits, by Newton's method, for each table of points."""
    games = scored + scored.transpose(0, 2, 1)
    strengths = np.tile(start, (len(scored), 1))
    players = np.arange(len(start))
    free = players[players != anchor]
    for _ in range(_MAX_STEPS):
        expected = 1 / (1 + np.exp(strengths[:, None, :] - strengths[:, :, None]))
        slope = (scored - games * expected).sum(2)
        curvature = -games * expected * expected.transpose(0, 2, 1)
        curvature[:, players, players] = -curvature.sum(2)
        step = np.linalg.solve(curvature[:, free[:, None], free], slope[:, free, None])[..., 0]
        # Shortened so that the likelihood is sure to rise, however flat it is.
        reach = 2 * np.abs(step).max(1, keepdims=True) + _TOLERANCE**2
        strengths[:, free] += step * np.log1p(reach) / reach
        if reach.max() < _TOLERANCE:
            break
    return strengths


def _marks(scored: Floats, anchor: int) -> list[Mark | None]:
    """A rating is finite if chains of points taken lead both to the anchor and back."""
    from scipy.sparse.csgraph import connected_components

    _, group = connected_components(scored > 0, connection="strong")

    def mark(player: int) -> Mark | None:
        if not scored[:, player].any():
            return "won all"
        if not scored[player].any():
            return "lost all"
        return None if group[player] == group[anchor] else "unlinked"

    return [mark(player) for player in range(len(scored))]
