"""The files that are kept for good, and ways to use them quickly."""

import shutil
from pathlib import Path

from quintaquark.arena import tournament
from quintaquark.common.files import write_text
from quintaquark.games import Quinta
from quintaquark.train import train

DATA = Path(__file__).parents[1] / "data"
KEPT = DATA / "format-1"
RUNS = ("league-run", "zero-run")
#: Settings for a new run from a kept config, which go through all of its phases.
SHORT = {
    "league-run": {
        "steps": 128,
        "imitation.steps": 64,
        "ppo.n_steps": 4,
        "ppo.batch_size": 32,
        "league.interval": 32,
    },
    "zero-run": {"steps": 1024},
}


def copy_of(name, folder):
    copy = shutil.copytree if (KEPT / name).is_dir() else shutil.copy
    return Path(copy(KEPT / name, folder / name))


def resume(run, **settings):
    return train(run / "config.toml", run, settings=settings, resume=True, quiet=True)


def kept_tournament(out):
    return tournament(Quinta(9), ["random", "novice", "advanced"], 2, 1, out)


def skip_slow_parts(patch):
    """These take longer than the rest of a tiny run. Every file is still written."""
    patch.setattr("quintaquark.train.ppo.imitation.SHUFFLED", 64)
    patch.setattr("quintaquark.train.evaluation.Evaluator.metrics", lambda *_, **__: {})
    patch.setattr("quintaquark.train.run.draw_curve", lambda path, *_: write_text(path, "a curve"))
    patch.setattr("quintaquark.arena.report.page.report_page", lambda *_: "a report")
