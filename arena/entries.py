"""Who takes part: players by name, and the checkpoints of run folders."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from quintaquark.arena.match import name_of
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.networks.checkpoint import CARD
from quintaquark.baselines.specs import Spec, split_spec
from quintaquark.games import Game, UsageError
from quintaquark.games.files import expanded


def listed(players: Spec | Sequence[Spec]) -> list[Spec]:
    if isinstance(players, str) or not isinstance(players, Sequence):
        return [players]
    if not players:
        raise UsageError("there are no players: name at least one")
    return list(players)


def enter(players: Spec | Sequence[Spec], start: Game) -> list[Entrant]:
    entrants = [Entrant(spec, start) for spec in listed(players)]
    require_distinct(entrants)
    return entrants


def require_distinct(entrants: Sequence[Entrant]) -> None:
    name, count = Counter(map(name_of, entrants)).most_common(1)[0]
    if count > 1:
        raise UsageError(
            f"{count} players are called {name!r}: enter each once, and give each object a `name`"
        )


def folder_of(spec: Spec) -> Path | None:
    """The run folder or checkpoint that `spec` names, if it names one."""
    if not isinstance(spec, str | os.PathLike):
        return None
    path = expanded(split_spec(os.fspath(spec))[0])
    return path if os.path.isfile(path / CARD) else None  # noqa: PTH113 - Path's raises on odd names


def with_checkpoints(spec: Spec, start: Game) -> list[Entrant]:
    """A run's checkpoints in order, then the run itself if its weights are not the last of them."""
    final, folder = Entrant(spec, start), folder_of(spec)
    if folder is None:
        return [final]
    options = final.name.strip().removeprefix(split_spec(final.name)[0])
    models = sorted(folder.glob(f"checkpoints/[0-9]*/{CARD}"))
    saved = [Entrant(f"{model.parent}{options}", start) for model in models]
    return saved if saved and saved[-1].weights_hash == final.weights_hash else [*saved, final]
