"""The manual: its snippets run, and its tables match the code."""

import ast
import contextlib
import inspect
import re
import shlex
import shutil
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import gymnasium
import pygame
import pytest
import typer
from pydantic import BaseModel
from typer.testing import CliRunner

from quintaquark import envs
from quintaquark.arena import analyse, rate
from quintaquark.arena.ladder import play_rungs
from quintaquark.arena.suites import SUITES
from quintaquark.baselines.builtin import tactic_names
from quintaquark.baselines.ladder import ratings
from quintaquark.cli import app
from quintaquark.configs import LAYOUTS, RECIPES
from quintaquark.envs.engine import Engine
from quintaquark.envs.options import ENV_SPECS, EnvOptions
from quintaquark.envs.single import GameEnv
from quintaquark.envs.vector import GameVectorEnv
from quintaquark.games import GAMES
from quintaquark.games.rules import ENDINGS
from quintaquark.train import settings
from quintaquark.viewer.window.app import App

DOCS = Path(__file__).parents[1] / "docs"
SHAPE = ["Rules", "Observation", "Action", "Rewards", "Ending", "Arguments"]
PAGES = [*sorted(path.stem for path in DOCS.glob("*.md")), "../README"]
FEW_GAMES = dict.fromkeys(["benchmark", "compare", "tournament", "sweep"], "2") | {"rate": "64"}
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


def snippets(name):
    return re.findall(r"```(python|sh|toml)\n(.*?)```", page(name), re.DOTALL)


def brief(command):
    """A command's arguments, with a budget that a test can afford."""
    command = re.sub(r"--minutes \d+", "--steps 128", command).replace("nodes=100", "nodes=4")
    arguments = shlex.split(command)[1:]
    if arguments[0] in ("train", "sweep"):
        arguments += ["--set=checkpoints=0"] + ["--seeds=1"] * (arguments[0] == "sweep")
        if arguments[1] != "quinta-zero":
            arguments += ["--set=env.n_envs=8"]
        if "quinta-zero" in command:
            arguments += ["--set=zero.parts=1", "--set=zero.first_nodes=4", "--set=zero.nodes=4"]
    if arguments[0] in FEW_GAMES and "--games" not in arguments:
        arguments += ["--games", FEW_GAMES[arguments[0]]]
    return arguments


def run(command):
    result = CliRunner().invoke(app, brief(command), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert "forfeit" not in result.output


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, short_final_tests, undrawn_curves):
    """What Getting started leaves, which other pages go on from."""
    folder = tmp_path_factory.mktemp("first")
    with contextlib.chdir(folder):
        run("quintaquark train quinta --minutes 1 --out runs/first")
        run("quintaquark benchmark quinta runs/first --record games.jsonl")
    return folder


@pytest.fixture
def reader(tmp_path, monkeypatch, short_final_tests, undrawn_curves):
    """An empty folder, and a user who closes each window after its first frame."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    monkeypatch.setattr("platformdirs.user_config_path", lambda name, **_: tmp_path / "config")
    monkeypatch.setattr(App, "run", lambda app: (app.step(0), app.close()))
    monkeypatch.setattr("quintaquark.arena.report.page.MAX_JUDGED_PLIES", 0)
    monkeypatch.setattr("quintaquark.train.sweeps.evaluation.rate", partial(rate, games=64))
    monkeypatch.setattr("quintaquark.arena.suites.play_rungs", partial(play_rungs, games=64))
    for name, suite in SUITES.items():
        monkeypatch.setitem(SUITES, name, suite._replace(games=2))
    yield
    pygame.quit()


# Its command starts Ray, so tests/cluster/ runs it.
@pytest.mark.parametrize("name", [name for name in PAGES if snippets(name) and name != "clusters"])
def test_the_snippets_run(name, reader, request, monkeypatch):
    if "runs/first" in page(name) and "--out runs/first" not in page(name):
        shutil.copytree(request.getfixturevalue("first_run"), ".", dirs_exist_ok=True)
    variables = {}
    for language, code in snippets(name):
        if file := re.match(r"# ((\w+)\.\w+)\n", code):
            Path(file[1]).write_text(code)
            monkeypatch.delitem(sys.modules, file[2], raising=False)
        elif any(one in code and not find_spec(one) for one in ("supersuit", "d3rlpy")):
            continue  # `make test-examples` installs them
        elif language == "python":
            exec(compile(code, f"{name}.md", "exec"), variables)
        else:
            for command in code.splitlines():
                run(command)


def test_the_worked_example_is_what_its_commands_show(reader):
    command = re.search(r"quintaquark benchmark quark .*", page("review"))[0]
    run(command)
    (game,) = analyse("quark.jsonl", index=int(re.search(r"--index (\d+)", page("review"))[1]))
    mistake = game.analysis.deciding
    assert f"calls this a `{mistake.kind}`" in page("review")
    assert f"Blue's 4 on {mistake.victims[0]}" in page("review")


def test_the_readme_links_every_page_and_a_page_shows_every_picture():
    linked = set(re.findall(r"\(docs/([\w-]+)\.md\)", page("../README")))
    assert linked == set(PAGES) - {"../README"}
    shown = set(re.findall(r"images/([\w.-]+)", "".join(map(page, PAGES))))
    assert shown == {path.name for path in (DOCS / "images").iterdir()}


def test_every_command_is_listed_with_its_options():
    listed = {
        re.match(r"\[(\w+)\]", name)[1]: set(f"{own} {shared}".split())
        for name, _, own, shared in table("commands", "Commands")
    }
    for options in listed.values():
        options |= {"--ray-address"} if "--workers" in options else set()
    assert listed == {
        name: {
            (one.secondary_opts or one.opts)[0] for one in command.params if one.opts[0][0] == "-"
        }
        for name, command in typer.main.get_command(app).commands.items()
    }


def test_the_tables_that_a_new_game_needs_exist():
    source = "".join(
        path.read_text("utf-8")
        for folder in ("arena", "baselines", "envs", "games", "viewer")
        for path in (DOCS.parent / folder).rglob("*.py")
    )
    names = re.findall(r"`([A-Z_]+)`", page("architecture").partition("## Adding")[2])
    assert len(names) > 10
    assert [name for name in names if not re.search(rf"^{name}\b", source, re.MULTILINE)] == []


def test_every_recipe_and_setting_is_listed():
    named = set(re.findall(r"`\[?([\w-]+)\]?`", page("settings")))
    sections = [one for one in vars(settings).values() if isinstance(one, type(BaseModel))]
    keys = {key for section in sections for key in section.model_fields}
    assert {*RECIPES, *keys} - named == {"format", "recipe", "release"}  # a run writes these


def test_the_ladders_ratings_are_the_published_ones():
    rows = re.findall(r"^\| \d+ \|.*\| (−?\d+).* \| (−?\d+).* \|$", page("results"), re.MULTILINE)
    published = [zip(ratings(game), ratings(f"{game}-small"), strict=True) for game in GAMES]
    assert [[int(elo.replace("−", "-")) for elo in row] for row in rows] == [
        [round(full), round(small)] for ladder in published for full, small in ladder
    ]


@every_game
def test_the_games_pages_have_one_shape(game):
    assert re.findall(r"^## (.*)", page(game), re.MULTILINE)[: len(SHAPE)] == SHAPE
    assert (DOCS / re.search(r"!\[.*\]\((.*)\)", page(game))[1]).is_file()


@every_game
def test_the_observations_are_as_documented(game):
    actual = []
    for id, env in environments(game).items():
        space = env.observation_space
        for name, box in getattr(space, "spaces", {"the observation": space}).items():
            actual.append([id, name, str(box.shape), str(box.dtype), str(box.high.max())])
    rows = [
        [id, *rest]
        for ids, *rest in table(game, "Observation")
        for id in (environments(game) if ids == "all" else ids.split(", "))
    ]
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
    vector = dict(defaults(GameVectorEnv).items() - shared.items())
    del vector["num_envs"]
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
