"""Training one run of a sweep to its end, and scoring it.

The scores of training games depend on the settings, so every checkpoint plays one benchmark.
"""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import Field

from quintaquark.arena.conditions import Conditions, even_games
from quintaquark.arena.match import Match
from quintaquark.arena.results import FORMAT, Frozen, Stamped
from quintaquark.arena.runner import MatchRunner
from quintaquark.arena.stats.intervals import Floats
from quintaquark.baselines.builtin import BuiltinPlayer
from quintaquark.baselines.checkpoints import MODEL_FILE, WEIGHTS_FILE, load_tensors
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.specs import is_text
from quintaquark.common.errors import UsageError
from quintaquark.common.files import PathLike, read_lines, write_text
from quintaquark.common.validation import validated
from quintaquark.games import Game, make_game
from quintaquark.games.openings import is_book
from quintaquark.train.config import Recipe
from quintaquark.train.learner import torch_threads
from quintaquark.train.metrics import METRICS
from quintaquark.train.run import train
from quintaquark.train.run_folder import CHECKPOINTS, CONFIG, FACTS, stored_fields

SCORES = "scores.json"
#: The settings that make another game of it. Others only aid training: a short turn limit, or
#: `layouts`, whose runs must be scored on starts that they never saw.
_GAME_OPTIONS = "size", "tournament_rule", "layout", "pieces"


class Evaluation(Frozen):
    """What saved scores must have been made with, if they are to be kept."""

    against: str
    against_weights_hash: str | None
    games: int
    openings: str = "random"


class CheckpointScore(Frozen):
    """A checkpoint's benchmark."""

    steps: int = Field(gt=0)
    seconds: float = Field(gt=0)
    #: A digit for each pair of games: the half points that the checkpoint won in it.
    pairs: str = Field(pattern="^[0-4]+$")

    @property
    def by_pair(self) -> Floats:
        return np.array(list(self.pairs), np.float64) / 4


class Scores(Stamped):
    """A run's `scores.json`."""

    exam: Evaluation
    weights_hash: str
    #: A score for each checkpoint. The last is that of the final weights.
    marks: list[CheckpointScore] = Field(min_length=1)
    #: Files without this key may count forfeits as wins.
    forfeit_free: bool = False


class Scorer(NamedTuple):
    """The benchmark that the runs of one variant play."""

    conditions: Conditions
    evaluation: Evaluation
    opponent_may_forfeit: bool

    def saved_scores(self, folder: Path) -> Scores | None:
        """None if the run is yet to be scored, or was scored another way or with other weights."""
        if not (fields := stored_fields(folder / SCORES)):
            return None
        scores = validated(Scores, fields, str(folder / SCORES), FORMAT)
        same = (scores.exam, scores.weights_hash) == (self.evaluation, _weights_hash(folder))
        return scores if same and (scores.forfeit_free or not self.opponent_may_forfeit) else None

    def complete(self, folder: Path, opponent: str, quiet: bool) -> None:
        """Finish the run and score it. `opponent` is the spec that finds it on this machine."""
        if not stored_fields(folder / FACTS).get("finished"):
            train(folder / CONFIG, folder, resume=True, quiet=quiet)
        seconds = {int(row["steps"]): float(row["seconds"]) for row in metrics_of(folder)}
        if (last := stored_fields(folder / FACTS).get("steps")) not in seconds:
            raise UsageError(
                f"{folder / METRICS} lacks the run's last row: restore it, or delete the run to "
                "train it again"
            )
        places = {steps: folder / CHECKPOINTS / f"{steps:012d}" for steps in seconds}
        players = {steps: place for steps, place in places.items() if (place / MODEL_FILE).exists()}
        with torch_threads(1):
            marks = [
                CheckpointScore(
                    steps=steps, seconds=seconds[steps], pairs=self._play(player, opponent, steps)
                )
                for steps, player in (players | {last: folder}).items()
            ]
        scores = Scores(
            exam=self.evaluation, weights_hash=_weights_hash(folder), marks=marks, forfeit_free=True
        )
        write_text(folder / SCORES, scores.to_json())

    def _play(self, player: Path, opponent: str, steps: int) -> str:
        match = Match.of(self.conditions, player, opponent)
        MatchRunner(self.conditions).play([[(match, range(self.evaluation.games))]])
        tally = match.tally
        if tally.forfeited:  # they say nothing of strength, so the run fails and is never ranked
            first = tally.result().forfeits[0]
            raise UsageError(
                f"{first.player} forfeited {tally.forfeited:,} of {len(tally):,} games against "
                f"the weights of step {steps:,}: {first.reason}"
            )
        return "".join(str(round(2 * points)) for points in tally.scores.sum(1))


def scorers_for(
    variants: Mapping[str, Recipe], against: PathLike, games: int, openings: PathLike | None
) -> dict[str, Scorer]:
    """By the variants' names. They differ only where the grid changes the game's own options."""
    if not is_text(against):
        raise UsageError("a sweep's opponent must be a spec: give an object as module:attribute")
    if len({config.game for config in variants.values()}) > 1:
        raise UsageError("the grid mixes games, whose scores do not compare: sweep each by itself")
    if openings is None:
        trained_on = (config.env_options.get("openings") for config in variants.values())
        openings = next(filter(is_book, trained_on), None)
    scorers: dict[str, Scorer] = {}
    starts = {name: game_of(config) for name, config in variants.items()}
    for options, start in {repr(start.options): start for start in starts.values()}.items():
        conditions = Conditions.of(start, openings=openings or "random")
        opponent = Entrant(against, start)
        evaluation = Evaluation(
            against=opponent.name,
            against_weights_hash=opponent.weights_hash,
            games=even_games(games),
            openings=conditions.setting["openings"],
        )
        may_forfeit = not isinstance(opponent.player, BuiltinPlayer)
        scorers[options] = Scorer(conditions, evaluation, may_forfeit)
    return {name: scorers[repr(start.options)] for name, start in starts.items()}


def game_of(config: Recipe) -> Game:
    options = config.env_options
    return make_game(config.game, **{key: options[key] for key in _GAME_OPTIONS if key in options})


def metrics_of(folder: Path) -> list[dict[str, str]]:
    table = folder / METRICS
    return list(csv.DictReader(read_lines(table))) if table.exists() else []


def _weights_hash(folder: Path) -> str:
    return load_tensors(folder / WEIGHTS_FILE)[1]["sha256"]
