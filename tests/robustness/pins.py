"""Measure what a release promises to keep. The values of the first are in tests/data/released."""

import hashlib
import importlib
import inspect

import typer

from quintaquark.baselines import load_player
from quintaquark.cli import app
from quintaquark.games import Batch, Quark, Quinta

PACKAGES = (
    "quintaquark",
    "quintaquark.arena",
    "quintaquark.baselines",
    "quintaquark.cli",
    "quintaquark.envs",
    "quintaquark.games",
    "quintaquark.games.analysis",
    "quintaquark.games.records",
    "quintaquark.train",
    "quintaquark.viewer",
)


def parameters_of(function):
    """Each named parameter as [name, whether it may be given by position, its default]."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        [one.name, one.kind != one.KEYWORD_ONLY, repr(one.default)]
        for one in parameters
        if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
    ]


def public_names():
    """The parameters of every public name, and of the members that our classes define."""
    names = {}
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            value, full_name = getattr(package, name), f"{package.__name__}.{name}"
            names[full_name] = parameters_of(value)
            for base in getattr(value, "__mro__", ()):
                if base.__module__.startswith("quintaquark"):
                    for member in vars(base):
                        if not member.startswith(("_", "model_")):
                            names[f"{full_name}.{member}"] = parameters_of(
                                getattr(value, member, None)
                            )
    return names


def flags():
    """Each command's arguments and options, with their defaults."""
    return {
        f"{name} {spelling}": repr(parameter.default)
        for name, command in typer.main.get_command(app).commands.items()
        for parameter in command.params
        for spelling in parameter.opts
    }


def moves_digest(game, spec, size=19, plies=48):
    """A hash of the moves that a player makes against itself, from three random openings."""
    start = Quinta(size) if game == "quinta" else Quark(max_turns=24)
    games, player = Batch(start, 3), load_player(spec, start, seed=7)
    games.reset(opening_plies=4, seed=11)
    for one in games:
        while not one.over and one.plies < plies:
            one.play(player.act(one))
    return hashlib.sha256(repr([one.notation for one in games]).encode()).hexdigest()[:16]
