"""Play the tournament that rates the ladder's rungs on one scale, and fit the ratings.

    python scripts/rate_ladder.py quinta ladder.json

Each rung meets the rungs just below it. Matches between distant rungs are clean sweeps, which say
nothing. The file is written after every match, and matches that it already holds are not replayed.
Ratings that it already holds stay as they are, and new rungs are rated relative to the top one of
those. So write to a new file to check the published ratings.
"""

import argparse
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from quintaquark.arena import benchmark
from quintaquark.arena.conditions import SCALES
from quintaquark.arena.ladder import scale_conditions
from quintaquark.arena.stats.elo import fit_ratings
from quintaquark.baselines.ladder import RUNGS
from quintaquark.common.files import write_text

FIRST_SEED = 19_890_000


def schedule(game: str, most_games: int) -> list[tuple[int, int, int]]:
    """The stronger rung's level, the weaker's, and the games. Slow rungs play fewer."""
    advanced, top = RUNGS[game].index("advanced"), len(RUNGS[game]) - 1
    matches = []
    for gap in (1, 2):
        for level in range(gap, top + 1):
            games = 4000 if level <= advanced else 1000 if level <= advanced + 3 else 400
            if game == "quinta" and gap > 1 and level >= RUNGS[game].index("champion-v1"):
                continue  # it would take as long as all the other matches together
            matches.append((level, level - gap, min(games, most_games) // gap))
    return matches


def fitted(game: str, matches: list[dict[str, Any]]) -> dict[str, Any]:
    """The ratings. Each match has its own seed, so no two count as sharing an opening."""
    points = [np.repeat(np.arange(5) / 2, match["pairs"]) for match in matches]
    table = np.full((len(points), max(map(len, points))), np.nan)
    for row, scored in zip(table, points, strict=True):
        row[: len(scored)] = scored
    units = list(np.arange(table.size).reshape(table.shape))
    anchor = {RUNGS[game].index("advanced"): 1000.0}
    ratings = fit_ratings([tuple(match["levels"]) for match in matches], table, anchor, 0, units)
    return {
        "elo": [round(rating.elo) for rating in ratings],
        "intervals": [[round(end) for end in rating.interval] for rating in ratings],
    }


def extended(published: dict[str, Any], fit: dict[str, Any]) -> dict[str, Any]:
    """The published ratings, and after them those of the fit's further rungs."""
    if not (count := len(published.get("elo", ()))):
        return fit
    shift = published["elo"][-1] - fit["elo"][count - 1]
    return {name: published[name] + (np.array(fit[name]) + shift)[count:].tolist() for name in fit}


def save(path: Path, scale: str, entry: dict[str, Any]) -> None:
    scales = json.loads(path.read_text()) if path.exists() else {}
    text = json.dumps(scales | {scale: entry}, indent=1)
    write_text(path, re.sub(r"\n {4,}|\n {3}(?=[-\d\]}])", "", text) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description="Rate the ladder's rungs.")
    parser.add_argument("scale", choices=SCALES)
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    scale, path = arguments.scale, arguments.file
    conditions = scale_conditions(scale, 0)
    start, book = conditions.start, conditions.book
    rungs, entry = RUNGS[start.name], {"matches": []}
    if path.exists():
        entry = json.loads(path.read_text()).get(scale, entry)
    for level, other, games in schedule(start.name, 2 * len(book.lines) if book else 4000):
        if not any(match["levels"] == [level, other] for match in entry["matches"]):
            seed, openings = FIRST_SEED + 100 * level + other, "even-v0" if book else None
            result = benchmark(start, rungs[level], rungs[other], games, seed, openings=openings)
            print(f"{level} against {other}: {result.score:.1%} of {games}", flush=True)
            entry["matches"].append({"levels": [level, other], "seed": seed, "pairs": result.pairs})
            save(path, scale, entry)
    ratings = extended(entry, fitted(start.name, entry["matches"]))
    save(path, scale, ratings | {"matches": entry["matches"]})


if __name__ == "__main__":
    main()
