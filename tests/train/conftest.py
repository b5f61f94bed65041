import pytest

from quintaquark.train import train

TINY = {
    "steps": 1536,
    "threads": 1,
    "checkpoints": 2,
    "env.n_envs": 16,
    "network.width": 8,
    "imitation.steps": 512,
    "imitation.max_share": 0.5,
    "imitation.batch_size": 64,
    "ppo.n_steps": 8,
    "ppo.batch_size": 64,
}


@pytest.fixture(scope="module", autouse=True)
def _quick_runs(short_final_tests):
    """Every run in this folder is tiny."""


@pytest.fixture(scope="session")
def tiny():
    return dict(TINY)


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """A tiny finished run of a recipe, trained once."""
    folder = tmp_path_factory.mktemp("runs")

    def run(recipe):
        if not (folder / recipe).exists():
            train(recipe, folder / recipe, settings=TINY, quiet=True)
        return folder / recipe

    return run
