"""Training one run of a sweep to its end, and scoring it.

The scores of training games depend on the settings, so every checkpoint plays one benchmark, and is
rated on the ladder.
"""

import csv
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import Field

from quintaquark.arena.conditions import RANDOM, Conditions, even_games
from quintaquark.arena.entries import source_hash
from quintaquark.arena.ladder import estimate_elo, rate, scale_like, seed_rating
from quintaquark.arena.match import Match, MatchRunner
from quintaquark.arena.methods import SeedRating
from quintaquark.arena.results import FORMAT, Frozen, Stamped, Statement, statement_of
from quintaquark.arena.stats.intervals import Floats
from quintaquark.baselines.checkpoints import MODEL_FILE, WEIGHTS_FILE, load_tensors
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.imports import IMPORT_PATH
from quintaquark.baselines.specs import is_text, split_spec
from quintaquark.common.errors import UsageError
from quintaquark.common.files import PathLike, read_lines, write_text
from quintaquark.common.validation import validated
from quintaquark.games.openings import is_book
from quintaquark.train.learner import Metrics, TrainingBudget, torch_threads
from quintaquark.train.metrics import METRICS
from quintaquark.train.run import train
from quintaquark.train.run_folder import CHECKPOINTS, CONFIG, FACTS, stored_fields
from quintaquark.train.settings import Recipe
from quintaquark.train.sweeps.grid import Trial, file_name, game_of

#: Stands for the run's folder in its player's caveats, since that differs on a worker.
THE_RUN = "{run}"
_TIMES = "seconds", "cpu_seconds"


class Evaluation(Frozen):
    """What saved scores must have been made with, if they are to be kept."""

    against: str
    against_weights_hash: str | None
    against_source_hash: str | None = None
    games: int
    openings: str = RANDOM
    #: The ladder's scale, if the runs are rated.
    scale: str | None = None
    #: The game's options, where it is not the one that the run's config describes.
    game: str | None = None


class CheckpointScore(Frozen):
    """A checkpoint's benchmark and rating."""

    steps: int = Field(gt=0)
    seconds: float = Field(gt=0)
    cpu_seconds: float | None = None
    #: A digit for each pair of games: the half points that the checkpoint won in it.
    pairs: str = Field(pattern="^[0-4]+$")
    elo: float | None = None

    @property
    def by_pair(self) -> Floats:
        return np.array(list(self.pairs), np.float64) / 4


class Scores(Stamped):
    """A run's `scores.json`."""

    exam: Evaluation
    weights_hash: str
    #: A score for each checkpoint. The last is that of the final weights.
    marks: list[CheckpointScore] = Field(min_length=1)
    #: Files without this key may count the forfeits of a user's player as wins.
    forfeit_free: bool = False
    #: These three are of the final weights.
    rating: SeedRating | None = None
    #: Whether its results fit no single rating, or lie beyond the ladder.
    odd: bool = False
    statement: Statement = Statement()


class Scorer(NamedTuple):
    """How the runs of one variant are scored."""

    conditions: Conditions
    evaluation: Evaluation
    #: What follows a run's folder in its player spec.
    options: str
    opponent_statement: Statement

    @property
    def file(self) -> str:
        options = split_spec(self.options)[1]
        return f"scores+{file_name(options)}.json" if options else "scores.json"

    def saved_scores(self, folder: Path) -> Scores | None:
        """None if the run is yet to be scored, or was scored another way or with other weights."""
        if not (fields := stored_fields(folder / self.file)):
            return None
        scores = validated(Scores, fields, str(folder / self.file), FORMAT)
        same = (scores.exam, scores.weights_hash) == (self.evaluation, _weights_hash(folder))
        sound = scores.forfeit_free or not IMPORT_PATH.match(self.evaluation.against)
        return scores if same and sound else None

    def score(self, folder: Path, seed: int, opponent: str) -> None:
        """Write the scores of a finished run. Each seed is rated by games of its own."""
        lines = read_lines(folder / METRICS) if (folder / METRICS).exists() else ()
        rows = {int(row["steps"]): row for row in csv.DictReader(lines)}
        if (last := stored_fields(folder / FACTS).get("steps")) not in rows:
            raise UsageError(
                f"{folder / METRICS} lacks the run's last row: restore it, or delete the run to "
                "train it again"
            )
        places = {steps: folder / CHECKPOINTS / f"{steps:012d}" for steps in rows}
        places = {steps: place for steps, place in places.items() if (place / MODEL_FILE).exists()}
        marks, scale, elo, rating = [], self.evaluation.scale, None, None
        for steps, place in (places | {last: folder}).items():
            player = f"{place.absolute()}{self.options}"
            match = Match.of(self.conditions, player, opponent)
            pairs = self._play(match, steps)
            if scale and steps == last:
                rating = rate(scale, player, seed=seed)
                elo = rating.elo
            elif scale:
                elo = round(estimate_elo(player, scale, seed, near=elo), 1)
            times = {key: float(rows[steps][key]) for key in _TIMES if rows[steps].get(key)}
            marks.append(CheckpointScore(steps=steps, pairs=pairs, elo=elo, **times))
        scores = Scores(
            exam=self.evaluation,
            weights_hash=_weights_hash(folder),
            marks=marks,
            forfeit_free=True,
            rating=seed_rating(rating) if rating else None,
            odd=bool(rating and (rating.misfit or rating.off_ladder)),
            statement=renamed(statement_of(match.entrants[0]), player, THE_RUN),
        )
        write_text(folder / self.file, scores.to_json())

    def _play(self, match: Match, steps: int) -> str:
        MatchRunner(self.conditions).play([[(match, range(self.evaluation.games))]])
        tally = match.tally
        if tally.forfeited:  # they say nothing of strength, so the run fails and is never ranked
            first = tally.result().forfeits[0]
            raise UsageError(
                f"{first.player} forfeited {tally.forfeited:,} of {len(tally):,} games against "
                f"the weights of step {steps:,}: {first.reason}"
            )
        return "".join(str(round(2 * points)) for points in tally.scores.sum(1))


def complete(
    folder: Path,
    config: Recipe,
    scorers: Iterable[Scorer],
    opponent: str,
    progress: Callable[[float], object],
) -> None:
    """Finish the run and score it. `opponent` is the spec that finds it on this machine.

    `progress` is called with the share of the budget that is spent.
    """

    def note(row: Metrics) -> None:
        progress(TrainingBudget(config, row["steps"], row["seconds"]).spent)

    if not stored_fields(folder / FACTS).get("finished"):
        settings = {"device": config.device}
        train(folder / CONFIG, folder, settings=settings, resume=True, quiet=True, callback=note)
    with torch_threads(1):
        for scorer in scorers:
            scorer.score(folder, config.seed, opponent)


def scorers_for(
    trials: Sequence[Trial], against: PathLike, games: int, openings: PathLike | None, rated: bool
) -> dict[str, Scorer]:
    """By the variants' names. Their games differ only where the grid changes the game's options."""
    if not is_text(against):
        raise UsageError("a sweep's opponent must be a spec: give an object as module:attribute")
    if openings is None and not rated:  # the default of the release that began the sweep
        trained_on = (trial.config.env_options.get("openings") for trial in trials)
        openings = next(filter(is_book, trained_on), RANDOM)
    starts = {repr(trial.game.options): trial.game for trial in trials}
    # The scales' random starts stand for the standard layout, and for no other.
    scales = {
        None if isinstance(start.options.get("layout"), list) else scale_like(start)
        for start in starts.values()
    }
    scale = scales.pop() if rated and len(scales) == 1 else None
    scorers = {}
    for key, start in starts.items():
        conditions, opponent = Conditions.of(start, openings=openings), Entrant(against, start)
        evaluation = Evaluation(
            against=opponent.name,
            against_weights_hash=opponent.weights_hash,
            against_source_hash=source_hash(opponent.name),
            games=even_games(games),
            openings=conditions.setting["openings"],
            scale=scale,
        )
        for trial in (trial for trial in trials if repr(trial.game.options) == key):
            own = repr(game_of(trial.config).options) == key
            exam = evaluation if own else evaluation.model_copy(update={"game": key})
            for name, options in trial.variants.items():
                scorers[name] = Scorer(conditions, exam, options, statement_of(opponent))
    return scorers


def renamed(statement: Statement, old: str, new: str) -> Statement:
    """With another name for the player in its caveats."""
    caveats = tuple(line.replace(old, new) for line in statement.caveats)
    return statement.model_copy(update={"caveats": caveats})


def _weights_hash(folder: Path) -> str:
    return load_tensors(folder / WEIGHTS_FILE)[1]["sha256"]
