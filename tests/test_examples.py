import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from quintaquark.cli import app

EXAMPLES = Path(__file__).parents[1] / "examples"
SCORE = r"score against random: [\d.]+%\n"
#: Arguments that make each example brief, and what it then prints.
RUNS = {
    "random_agent": ({"episodes": 1}, r"(\S+-v1: return \S+, ending (?!illegal)\w+\n){5}"),
    "maskable_ppo": ({"steps": 512, "games": 4}, SCORE),
    "one_file_ppo": ({"updates": 20}, r"update 20: \d+ plies a game\n" + SCORE),
    "torchrl_ppo": ({"updates": 2, "games": 4}, SCORE),
    "torchrl_team": ({"updates": 2, "games": 4}, SCORE),
    "tianshou_dqn": ({"steps": 512, "games": 4}, SCORE),
    "pettingzoo_self_play": ({"games": 10, "test_games": 4}, r"won \d+% against .*\n"),
    "batched_mcts": ({"simulations": 30, "games": 10}, r"score against random: 100.0%\n"),
    "my_bot": ({"games": 4}, r"against random: \d+%.*\nagainst novice: \d+%.*\n"),
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_runs(path, tmp_path, monkeypatch, capsys):
    arguments, output = RUNS[path.stem]
    if (library := path.stem.partition("_")[0]) in ("torchrl", "tianshou"):
        pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path))["main"](**arguments)
    assert re.fullmatch(output, capsys.readouterr().out)


def test_the_bots_command_line_runs(monkeypatch):
    command = re.search(r"quintaquark (benchmark .*)", (EXAMPLES / "my_bot.py").read_text())[1]
    monkeypatch.chdir(EXAMPLES)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    result = CliRunner().invoke(app, [*shlex.split(command), "--games", "2", "--json"])
    assert result.exit_code == 0
    assert '"forfeits": []' in result.stdout
