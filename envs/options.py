"""What each environment id stands for, and the arguments that all environments share."""

import inspect
import re
from collections.abc import Callable, Collection
from inspect import Parameter
from typing import Any, ClassVar, NamedTuple

import gymnasium
import numpy as np

from quintaquark.baselines.spaces import add_mask
from quintaquark.common.errors import one_of, whole_number
from quintaquark.envs.rendering import Renderer
from quintaquark.games import GAMES, Batch, Game, UsageError, make_game
from quintaquark.games.encoding import FLAT, Arrays, Observation
from quintaquark.games.openings import load_book
from quintaquark.games.quark.encoding import team_encoding
from quintaquark.games.quark.team import DEFAULT_RADIUS


class GameEnvSpec(NamedTuple):
    """All that tells one id from another."""

    id: str
    game: str
    #: The values of `actions=`, the class's default first.
    encodings: tuple[str, ...]
    #: With fewer environments each, waking a thread costs more than it saves.
    envs_per_thread: int

    @property
    def is_team(self) -> bool:
        return self.encodings == ("team",)

    @property
    def defaults(self) -> dict[str, Any]:
        """The arguments that the id gives its class."""
        return gymnasium.spec(self.id).kwargs


_CLASSES = {
    "Quinta": ("quinta", ("point",), 384),
    "Quark": ("quark", ("rotate", "face"), 48),
    "QuarkGrid": ("quark", ("grid",), 48),
    "QuarkSequential": ("quark", ("sequential",), 256),
    "QuarkTeam": ("quark", ("team",), 48),
}
ENV_SPECS = {
    f"{name}-v{version}": GameEnvSpec(f"{name}-v{version}", *row)
    for version in (0, 1)
    for name, row in _CLASSES.items()
}
#: The id that a game's name stands for.
MAIN_IDS = {"quinta": "Quinta-v1", "quark": "Quark-v1"}
#: The plies of `openings="random"`. Quinta has 30 million such openings up to symmetry, and they
#: are longer than those of any match. Quark's take their turns from seeds that no match uses.
_RANDOM_PLIES = {"quinta": 6, "quark": 4}
_ARGS_SECTION = re.compile(r"^Args:(?:\n {4}.*)+", re.MULTILINE)
_ARGUMENT = re.compile(r"^( {4}\**(\w+): .*(?:\n {8}.*)*)", re.MULTILINE)


class UnknownArgumentError(UsageError, TypeError):
    """Worded as Python's own error, which TorchRL looks for when it tries out an argument."""


def resolve_id(name: str, options: Collection[str]) -> GameEnvSpec:
    """The environment that an id or a game's name stands for, given the names of its arguments."""
    bare = name.removeprefix("quintaquark:") if isinstance(name, str) else name
    one_of("the environment", bare, [*ENV_SPECS, *MAIN_IDS])
    if bare == "quark" and "actions" not in options:
        raise UsageError(
            '"quark" does not say what an action means: write "Quark-v1", whose actions are '
            'facings, or "Quark-v0", whose actions are quarter turns'
        )
    return ENV_SPECS[MAIN_IDS.get(bare, bare)]


class EnvOptions:
    """The checked arguments that do not depend on who plays.

    Args:
        opening_plies: The random plies that `reset` plays, for both sides in turn. With 0 a game
            starts as in the original program. By default `openings` decides.
        openings: "random", the default of the `-v1` ids, plays six random plies in Quinta and four
            in Quark. "even" starts each episode of Quinta, at size 19 or 9, from the training part
            of the book of even openings. Matches use its other part.
        reward: "outcome" gives +1, 0 or -1 at the end. "material" adds each step's net captures.
        illegal: With "lose" an illegal action loses the game. With "raise" it raises `ValueError`
            and changes nothing.
        actions: The action encoding, where an id has more than one.
        observation: "planes" gives the id's own arrays of whole numbers. "flat" gives one float32
            vector of numbers from 0 to 1, for libraries that take nothing else.
        mask: With "info" the legal actions are in `info["action_mask"]`, flat. With "observation"
            the observation is a dict that also holds them, as `action_mask` of shape `(choices,)`
            or `(factors, choices)`.
        info: With "text", `info` names the opponent's `tactic`, and the last one adds `ending`,
            `opponent` and `score`. With "numeric" all four are numbers, at every step.
        **game_options: The game's own arguments, such as `size` or `layout`.
    """

    def __init__(
        self,
        spec: GameEnvSpec,
        /,
        *,
        opening_plies: int | None = None,
        openings: str | None = None,
        reward: str = "outcome",
        illegal: str = "lose",
        actions: str | None = None,
        observation: str = "planes",
        mask: str = "info",
        info: str = "text",
        **game_options: Any,
    ) -> None:
        known = _own_arguments(spec)
        for name in game_options:
            if name not in known:
                shared = inspect.getfullargspec(EnvOptions).kwonlyargs
                raise UnknownArgumentError(
                    f"the environment got an unexpected keyword argument {name!r}: all take "
                    f"{', '.join(shared)} and render_mode, the single-agent ones opponent and "
                    f"seat, and {spec.game} takes {', '.join(known)}"
                )
        one_of("reward", reward, ("outcome", "material"))
        one_of("illegal", illegal, ("lose", "raise"))
        one_of("observation", observation, ("planes", FLAT))
        one_of("mask", mask, ("info", "observation"))
        one_of("info", info, ("text", "numeric"))
        self.rewards_material, self.raises = reward == "material", illegal == "raise"
        self.observes_mask, self.numeric = mask == "observation", info == "numeric"
        actions = spec.encodings[0] if actions is None else actions
        one_of("actions", actions, spec.encodings)
        if "radius" in game_options:
            actions = team_encoding(game_options.pop("radius"))
        self.start = make_game(spec.game, **game_options)
        self.flat, encoding = observation == FLAT, self.start.get_encoding(actions)
        self.encoding = encoding.flat if self.flat else encoding
        if opening_plies is None and openings == "random":
            opening_plies = min(_RANDOM_PLIES[spec.game], self.start.max_plies // 2 - 1)
        plies, most = 0 if opening_plies is None else opening_plies, self.start.max_plies - 1
        self.opening_plies = whole_number("opening_plies", plies, 0, most)
        #: A row of move codes for each opening. Without a book there is one, of no moves.
        self.book = np.zeros((1, 0), np.int64)
        if openings not in (None, "random"):
            name, self.book = load_book(openings, self.start, "training")
            own_length = self.book.shape[1] - 1  # the centre stone is forced
            if self.opening_plies not in (0, own_length):
                raise UsageError(
                    f"the openings of {name} are even at their own length of {own_length} plies: "
                    "leave opening_plies out"
                )
            self.opening_plies = 0
        #: (arrays, rows) -> those rows, by default all, of what the kernel wrote, as observed.
        self.observation = self._with_mask if self.observes_mask else self.encoding.observation

    def _with_mask(self, arrays: Arrays, rows: Any = None) -> Observation:
        mask = arrays[-1] if rows is None else arrays[-1][rows]
        return add_mask(self.encoding, self.encoding.observation(arrays, rows), mask)


class EnvBase:
    """What all environments share. An argument set as an attribute takes effect, or is refused."""

    _env_spec: ClassVar[GameEnvSpec]
    _renderer: Renderer

    def __init_subclass__(cls, id: str | None = None) -> None:
        """An id's class lists the arguments of its base and of its game."""
        super().__init_subclass__()
        if id is not None:
            cls._env_spec = ENV_SPECS[id]
            spell_out_options(cls, cls.__bases__[0], *own_options(cls._env_spec))
        elif "__init__" in vars(cls):
            cls.__signature__ = None  # type: ignore[attr-defined]  # a user's class has its own

    @property
    def render_mode(self) -> str | None:
        """How `render` shows a position: "ansi", "rgb_array", "human" or None. It may be set."""
        return self._renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._renderer.set_mode(mode)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._renderer.close()

    def __setattr__(self, name: str, value: Any) -> None:
        # A user's subclass may have attributes of its own by these names.
        if name in ARGUMENTS and type(self).__module__.startswith("quintaquark."):
            self._set_argument(name, value)
        else:
            super().__setattr__(name, value)

    def _set_argument(self, name: str, value: Any) -> None:
        raise fixed_argument(name)


def fixed_argument(name: str) -> AttributeError:
    return AttributeError(f"{name} is fixed once an environment is made: make one with {name}=...")


def team_options(radius: int = DEFAULT_RADIUS) -> None:
    """The argument that only the team's environments take, declared for `spell_out_options`.

    Args:
        radius: How many squares each piece sees in each direction, from 1 to 15.
    """


def own_options(spec: GameEnvSpec) -> list[Callable[..., Any]]:
    """What declares the arguments of an id beside the shared ones."""
    return [*[team_options] * spec.is_team, GAMES[spec.game]]


def _own_arguments(spec: GameEnvSpec) -> list[str]:
    return [name for one in own_options(spec) for name in inspect.signature(one).parameters]


#: The arguments of all environments, but for `render_mode`, which is also an attribute.
ARGUMENTS = frozenset(
    {"opponent", "seat", "threads", "max_episode_steps"}
    | {*inspect.getfullargspec(EnvOptions).kwonlyargs}
    | {name for spec in ENV_SPECS.values() for name in _own_arguments(spec)}
)


def given_position(batch: Batch, options: dict[str, Any] | None) -> Game | None:
    """The checked start that `reset`'s options name, if any."""
    if not options or options.get("game") is None:
        return None
    game = batch.adapt(options["game"])
    game.require_playing()
    return game


def spell_out_options(
    target: Any, *sources: Callable[..., Any], without: Collection[str] = ()
) -> None:
    """List in `target`'s signature and docstring the arguments that it passes on to `sources`.

    Each argument is so declared and described once, and `help` still shows all of them in full.
    `**options` stays only if no source is a game, whose arguments are the last to be passed on.
    """
    named: dict[str, Parameter] = {}
    rest: list[Parameter] = []
    descriptions: dict[str, str] = {}
    for source in (target, *sources):
        rest = []
        for name, parameter in inspect.signature(source).parameters.items():
            if parameter.kind == Parameter.VAR_KEYWORD:
                rest = [parameter]
            elif name not in without:
                kind = parameter.kind if source is target else Parameter.KEYWORD_ONLY
                named.setdefault(name, parameter.replace(kind=kind))
        for documented in (source, source.__init__):
            section = "".join(_ARGS_SECTION.findall(inspect.getdoc(documented) or ""))
            for text, name in _ARGUMENT.findall(section):
                descriptions.setdefault(name, text)
    parameters = [*named.values(), *rest]
    target.__signature__ = inspect.signature(target).replace(parameters=parameters)
    listed = "".join(f"\n{descriptions.get(one.name, '')}" for one in parameters)
    before, *after = _ARGS_SECTION.split(inspect.getdoc(target) or "", 1)
    target.__doc__ = f"{before.rstrip()}\n\nArgs:{listed}{''.join(after)}"
