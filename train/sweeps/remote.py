"""A run on a worker. Its folder is copied back as it grows, so a lost worker costs little."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from quintaquark.baselines.faults import describe
from quintaquark.baselines.payloads import player_payload
from quintaquark.common.files import atomic_path, discard_leftovers, write_text
from quintaquark.configs import LAYOUTS
from quintaquark.distributed import Call
from quintaquark.distributed.payload import Payload, contents, own_modules
from quintaquark.train.learner import TrainingBudget
from quintaquark.train.run_folder import CONFIG, FACTS, RESUME
from quintaquark.train.settings import Config, Recipe
from quintaquark.train.sweeps.evaluation import Scorer, complete, metrics_of
from quintaquark.train.sweeps.grid import Trial

_SECONDS_BETWEEN_UPDATES = 1
#: Copies of a large replay buffer are spaced out, so that a run sends no more than this.
_BYTES_A_SECOND = 1_000_000
#: Files with such names say that a run is complete, so they travel last, and only at its end.
_FINAL_FILES = FACTS, "scores"
#: The settings that name a player or its weights, and the sections that have such settings.
_PLAYERS = "opponent", "teacher", "initial_weights"
_SECTIONS = "env", "imitation", "zero", "risk"
#: The settings that name a file, and by setting the values that name nothing to send.
_FILES = "records", "layout"
_KEYWORDS = {"layout": (*LAYOUTS, "random"), "opponent": ("self",)}

Files = dict[str, bytes]


class Update(NamedTuple):
    #: Of the budget, from 0 to 1.
    spent: float
    files: Files
    ended: bool = False
    failure: str | None = None

    def save(self, folder: Path) -> None:
        """In an order that leaves a run to resume, wherever it is cut off."""
        discard_leftovers(folder / name for name in self.files)
        for name in sorted(
            self.files, key=lambda name: (name != RESUME, name.startswith(_FINAL_FILES), name)
        ):
            with atomic_path(folder / name) as scratch:
                scratch.write_bytes(self.files[name])


def _payloads_of(config: Config) -> dict[str, Payload]:
    """By the text in the config that names each."""
    payloads: dict[str, Payload] = {}
    if ":" in (kind := getattr(getattr(config, "network", None), "kind", "")):
        payloads[kind] = Payload(kind, {}, own_modules())

    def wrap(key: str, text: str) -> str:
        if text not in _KEYWORDS.get(key, ()):
            payloads[text] = player_payload(text) if key in _PLAYERS else Payload.of_file(text)
        return text

    _with_paths(config, wrap)
    return payloads


def call_for(trial: Trial, scorers: Sequence[Scorer]) -> Call:
    trial.begin()
    against = scorers[0].evaluation.against
    payloads = _payloads_of(trial.config) | {against: player_payload(against)}
    files = {name: contents(trial.folder / name) for name in _listing(trial.folder)}
    return _run, trial.config, scorers, payloads, files


def _run(
    config: Recipe, scorers: Sequence[Scorer], payloads: dict[str, Payload], files: Files
) -> Iterator[Update]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, against = Path(scratch, "run"), scorers[0].evaluation.against
        Update(0, files).save(folder)
        here = {
            text: payloads[text].unwrap(Path(scratch, str(k))) for k, text in enumerate(payloads)
        }
        fields = _with_paths(config, lambda _, text: here.get(text, text))
        write_text(folder / CONFIG, tomli_w.dumps(fields))
        sent, due = _listing(folder), 0.0
        pool = ThreadPoolExecutor(1)
        outcome = pool.submit(complete, folder, config, scorers, here[against], quiet=True)
        pool.shutdown(wait=False)
        while wait([outcome], _SECONDS_BETWEEN_UPDATES).not_done:
            listing, news = _listing(folder), {}
            if RESUME in listing and time.monotonic() > due:
                early = {n: listing[n] for n in listing if not n.startswith(_FINAL_FILES)}
                news = _changed(folder, early, sent)
                due = time.monotonic() + sum(map(len, news.values())) / _BYTES_A_SECOND
            yield Update(_spent(folder, config), news)
        error = outcome.exception()
        failure = describe(error) if error else None
        yield Update(1, _changed(folder, _listing(folder), sent), True, failure)


def _listing(folder: Path) -> dict[str, tuple[int, int]]:
    """Each file's time and size. Hidden ones are locks, or are still being written."""
    paths = (path for path in folder.rglob("[!.]*") if path.is_file() and path.name != CONFIG)
    return {
        path.relative_to(folder).as_posix(): (path.stat().st_mtime_ns, path.stat().st_size)
        for path in paths
    }


def _changed(folder: Path, listing: dict[str, Any], sent: dict[str, Any]) -> Files:
    files = {name: contents(folder / name) for name in listing if listing[name] != sent.get(name)}
    sent.update(listing)
    return files


def _spent(folder: Path, config: Config) -> float:
    rows = metrics_of(folder)
    return (
        TrainingBudget(config, int(rows[-1]["steps"]), float(rows[-1]["seconds"])).spent
        if rows
        else 0
    )


def _with_paths(config: Config, replace: Callable[[str, str], str]) -> dict[str, Any]:
    """The config's fields, with `replace(key, text)` for each text that may name a file."""

    def in_pool(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {replace(key, spec): weight for spec, weight in value.items()}
        if isinstance(value, list):
            return [in_pool(key, item) for item in value]
        return replace(key, value) if isinstance(value, str) else value

    fields = config.model_dump(exclude_none=True)
    for section in (fields, *(fields[name] for name in _SECTIONS if name in fields)):
        for key, value in section.items():
            if key in _PLAYERS or (key in _FILES and isinstance(value, str)):
                section[key] = in_pool(key, value)
    return fields
