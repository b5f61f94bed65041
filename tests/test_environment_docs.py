"""The pages on the games and environments: their snippets run, and their tables match the code."""

import ast
import inspect
import re
import shlex
import sys
from pathlib import Path

import gymnasium
import pytest
from typer.testing import CliRunner

from quintaquark import envs
from quintaquark.baselines.builtin import tactic_names
from quintaquark.cli import app
from quintaquark.configs import LAYOUTS
from quintaquark.envs.engine import Engine
from quintaquark.envs.options import ENV_SPECS, EnvOptions
from quintaquark.envs.single import GameEnv
from quintaquark.envs.vector import GameVectorEnv
from quintaquark.games import GAMES
from quintaquark.games.rules import ENDINGS

DOCS = Path(__file__).parents[1] / "docs"
SHAPE = ["Usage", "Rules", "Observation", "Action", "Rewards", "Ending", "Arguments"]
NEWEST = [id for id in ENV_SPECS if id.endswith("-v1")]
every_game = pytest.mark.parametrize("game", GAMES)


def page(name):
    return (DOCS / f"{name}.md").read_text(encoding="utf-8")


def table(name, heading):
    """The rows of the first table under a heading, without backticks."""
    section = page(name).partition(f"# {heading}\n")[2]
    lines = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].replace("`", "").splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def documented_defaults(name, heading):
    return {row[0]: ast.literal_eval(row[1]) for row in table(name, heading)}


def defaults(*functions):
    parameters = [p for each in functions for p in inspect.signature(each).parameters.values()]
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def environments(game):
    return {id: gymnasium.make(id) for id in NEWEST if ENV_SPECS[id].game == game}


PAGES = "environments integrations ../README records training your-agent team rating analysis"


def brief(command):
    """A command's arguments, with a budget that a test can afford."""
    command = re.sub(r"--minutes \d+", "--steps 256 --set env.n_envs=8", command)
    unlimited = command.split()[1] == "benchmark" and "--games" not in command
    return shlex.split(command)[1:] + ["--games", "4"] * unlimited


@pytest.mark.parametrize("name", [*GAMES, *PAGES.split()])
def test_the_snippets_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    snippets, variables = re.findall(r"```(python|sh)\n(.*?)```", page(name), re.DOTALL), {}
    assert snippets
    for language, code in snippets:
        if file := re.match(r"# (\w+)\.py\n", code):
            Path(f"{file[1]}.py").write_text(code)
            monkeypatch.delitem(sys.modules, file[1], raising=False)
        elif language == "python":
            exec(compile(code, f"{name}.md", "exec"), variables)
        else:
            for command in code.splitlines():
                result = CliRunner().invoke(app, brief(command), catch_exceptions=False)
                assert result.exit_code == 0, result.output
                assert "forfeit" not in result.output


@every_game
def test_the_games_pages_have_one_shape(game):
    assert re.findall(r"^## (.*)", page(game), re.MULTILINE) == SHAPE
    assert (DOCS / re.search(r"!\[.*\]\((.*)\)", page(game))[1]).is_file()


@every_game
def test_the_observations_are_as_documented(game):
    actual = []
    for id, env in environments(game).items():
        space = env.observation_space
        for name, box in getattr(space, "spaces", {"the observation": space}).items():
            actual.append([id, name, str(box.shape), str(box.dtype), str(box.high.max())])
    rows = [[id, *rest] for ids, *rest in table(game, "Observation") for id in ids.split(", ")]
    assert sorted(rows) == sorted(actual)


@every_game
def test_the_actions_are_as_documented(game):
    documented = [
        (id, eval(space, vars(gymnasium.spaces)), mask)
        for id, space, mask, _ in table(game, "Action")
    ]
    assert documented == [
        (id, env.action_space, str(env.reset()[1]["action_mask"].shape))
        for id, env in environments(game).items()
    ]


@every_game
def test_a_games_arguments_and_tactics_are_as_documented(game):
    assert documented_defaults(game, "Arguments") == defaults(GAMES[game])
    assert [row[0] for row in table(game, "The classic AI")] == tactic_names(game)[:-1].tolist()


def test_the_common_arguments_are_as_documented():
    shared = defaults(GameEnv)
    assert (
        documented_defaults("environments", "Arguments") == shared | ENV_SPECS["Quinta-v1"].defaults
    )
    assert shared.items() <= defaults(Engine, EnvOptions).items()
    vector = defaults(GameVectorEnv)
    del vector["num_envs"], vector["render_mode"]
    vector["autoreset_mode"] = vector["autoreset_mode"].value
    assert documented_defaults("environments", "Vector environments") == vector


@pytest.mark.parametrize("id", NEWEST)
@pytest.mark.parametrize("kind", ["Env", "VectorEnv"])
def test_help_lists_and_describes_every_argument(id, kind):
    env_class = getattr(envs, id.replace("-v1", kind))
    arguments = defaults(env_class)
    assert defaults(GameEnv, GAMES[ENV_SPECS[id].game]).items() <= arguments.items()
    assert re.findall(r"^    (\w+): ", env_class.__doc__, re.MULTILINE) == list(arguments)


def test_every_ending_layout_and_example_is_listed():
    assert {row[0] for game in GAMES for row in table(game, "Ending")} == set(ENDINGS[1:])
    assert {row[0] for row in table("quark", "Layouts")} == {*LAYOUTS, "random"}
    listed = {re.match(r"\[(.*?)\]", row[0])[1] for row in table("integrations", "Examples")}
    assert listed == {path.name for path in DOCS.parent.glob("examples/*.py")}
