"""Training one run of a sweep to its end, and scoring it.

The scores of training games depend on the settings, so every checkpoint plays one benchmark.
"""

import csv
from pathlib import Path

import numpy as np
from pydantic import Field

from quintaquark.arena.benchmark import run_match
from quintaquark.arena.conditions import Conditions
from quintaquark.arena.match import Match
from quintaquark.arena.results import FORMAT, Frozen, Stamped
from quintaquark.arena.stats.intervals import Floats
from quintaquark.baselines.checkpoints import MODEL_FILE, WEIGHTS_FILE, load_tensors
from quintaquark.common.files import read_lines, write_text
from quintaquark.common.validation import validated
from quintaquark.games import GAMES, Game, UsageError, make_game
from quintaquark.train.config import Recipe, load_config
from quintaquark.train.recipe import torch_threads, train
from quintaquark.train.run_folder import CHECKPOINTS, CONFIG, FACTS, stored_fields

SCORES = "scores.json"
#: The settings that make another game of it. Others, such as a short turn limit, only aid training.
_GAME_OPTIONS = "size", "tournament_rule", "layout"


class Evaluation(Frozen):
    against: str
    against_weights_hash: str | None
    games: int


class CheckpointScore(Frozen):
    """A checkpoint's benchmark."""

    steps: int = Field(gt=0)
    seconds: float = Field(gt=0)
    #: A digit for each opening: the half points of its two games.
    pairs: str = Field(pattern="^[0-4]+$")

    @property
    def by_opening(self) -> Floats:
        return np.array(list(self.pairs), np.float64) / 4


class Scores(Stamped):
    exam: Evaluation
    weights_hash: str
    #: The last is that of the final weights.
    marks: list[CheckpointScore] = Field(min_length=1)


def game_of(config: Recipe) -> Game:
    sections = config.model_dump(include={"env", "zero"}).values()
    options = {key: one[key] for one in sections for key in _GAME_OPTIONS if key in one}
    return make_game(next(one for one in GAMES if config.task.lower().startswith(one)), **options)


def saved_scores(folder: Path, evaluation: Evaluation) -> Scores | None:
    """None if the run is yet to be scored, or was scored in another way or with other weights."""
    if not (fields := stored_fields(folder / SCORES)):
        return None
    scores = validated(Scores, fields, str(folder / SCORES), FORMAT)
    return (
        scores
        if (scores.exam, scores.weights_hash) == (evaluation, _weights_hash(folder))
        else None
    )


def complete(folder: Path, evaluation: Evaluation, opponent: str, quiet: bool) -> None:
    """`opponent` is the spec by which this machine finds `evaluation.against`."""
    if not stored_fields(folder / FACTS).get("finished"):
        train(folder / CONFIG, folder, resume=True, quiet=quiet)
    conditions = Conditions.of(game_of(load_config(folder / CONFIG)))
    seconds = {int(row["steps"]): float(row["seconds"]) for row in metrics_of(folder)}
    if not seconds:
        raise UsageError(f"{folder} has lost its metrics.csv: delete the run to train it again")
    places = {steps: folder / CHECKPOINTS / f"{steps:012d}" for steps in seconds}
    players = {steps: place for steps, place in places.items() if (place / MODEL_FILE).exists()}
    players[max(seconds)] = folder
    marks = []
    with torch_threads(1):
        for steps, player in players.items():
            tally = run_match(Match.of(conditions, player, opponent), evaluation.games, None, None)
            pairs = "".join(str(round(2 * points)) for points in tally.scores.sum(1))
            marks.append(CheckpointScore(steps=steps, seconds=seconds[steps], pairs=pairs))
    scores = Scores(exam=evaluation, weights_hash=_weights_hash(folder), marks=marks)
    write_text(folder / SCORES, scores.to_json())


def metrics_of(folder: Path) -> list[dict[str, str]]:
    table = folder / "metrics.csv"
    return list(csv.DictReader(read_lines(table))) if table.exists() else []


def _weights_hash(folder: Path) -> str:
    return load_tensors(folder / WEIGHTS_FILE)[1]["sha256"]
