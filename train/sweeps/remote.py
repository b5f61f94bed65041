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
from quintaquark.train.run_folder import CONFIG, FACTS, RESUME
from quintaquark.train.settings import Config, Recipe
from quintaquark.train.sweeps.evaluation import Scorer, complete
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
        for name in sorted(self.files, key=lambda k: (k != RESUME, k.startswith(_FINAL_FILES), k)):
            with atomic_path(folder / name) as scratch:
                scratch.write_bytes(self.files[name])


def call_for(trial: Trial, scorers: Sequence[Scorer]) -> Call:
    """A worker's job, with the run's files and, by the text that names each, all that it needs."""
    trial.begin()
    against = scorers[0].evaluation.against
    payloads = {against: player_payload(against)}
    if ":" in (kind := getattr(getattr(trial.config, "network", None), "kind", "")):
        payloads[kind] = Payload(kind, {}, own_modules())

    def wrap(key: str, text: str) -> str:
        if text not in _KEYWORDS.get(key, ()):
            payloads[text] = player_payload(text) if key in _PLAYERS else Payload.of_file(text)
        return text

    _with_paths(trial.config, wrap)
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
        sent, due, spent = _listing(folder), 0.0, [0.0]

        def changed(held_back: tuple[str, ...] = ()) -> Files:
            now = {k: stamp for k, stamp in _listing(folder).items() if not k.startswith(held_back)}
            files = {name: contents(folder / name) for name in now if now[name] != sent.get(name)}
            sent.update(now)
            return files

        pool = ThreadPoolExecutor(1)
        outcome = pool.submit(complete, folder, config, scorers, here[against], spent.append)
        pool.shutdown(wait=False)
        while wait([outcome], _SECONDS_BETWEEN_UPDATES).not_done:
            news = {}
            if (folder / RESUME).exists() and time.monotonic() > due:
                news = changed(_FINAL_FILES)
                due = time.monotonic() + sum(map(len, news.values())) / _BYTES_A_SECOND
            yield Update(spent[-1], news)
        error = outcome.exception()
        yield Update(1, changed(), True, describe(error) if error else None)


def _listing(folder: Path) -> dict[str, tuple[int, int]]:
    """Each file's time and size. Hidden ones are locks, or are still being written."""
    paths = (path for path in folder.rglob("[!.]*") if path.is_file() and path.name != CONFIG)
    return {
        path.relative_to(folder).as_posix(): (path.stat().st_mtime_ns, path.stat().st_size)
        for path in paths
    }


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
