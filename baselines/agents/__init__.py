"""Users' agents as players: functions, torch modules and anything with SB3's `predict`.

torch and Stable-Baselines3 are optional, so each is imported only for an agent that needs it.
"""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import gymnasium

from quintaquark.baselines.agents.player import Agent, AgentPlayer, Evaluation, Options, Query
from quintaquark.baselines.faults import bad_options
from quintaquark.baselines.imports import IMPORT_PATH, import_named
from quintaquark.baselines.player import BatchPlayer, Player, ValueScale
from quintaquark.baselines.quark.parallel import batched
from quintaquark.baselines.spaces import AGENT_GAMES, certain
from quintaquark.common.errors import UsageError, one_of, require_extra, whole_number
from quintaquark.games import Game
from quintaquark.games.encoding import FLAT, Observation
from quintaquark.games.quark.encoding import TEAM_RADII, team_encoding


class FunctionAgent(Agent):
    has_logits = has_policy = shareable = False

    def __init__(self, function: Callable[[Observation, Any], Any]) -> None:
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)

    def evaluate(self, query: Query) -> Evaluation:
        # Not masked: an illegal action loses the game, as it does in the environment.
        actions = self.function(query.observation, query.masks != 0)
        return certain(query.encoding.rows(actions, len(query.masks)), query.encoding.choices), None


def agent_player(
    source: Any,
    spec: str | None,
    /,
    game: str | Game,
    seed: int | None,
    *,
    actions: str | None = None,
    wrap: Any = None,
    normalize: Any = None,
    temperature: float = 0,
    radius: int | None = None,
    observation: str | None = None,
    nodes: int = 0,
    value_scale: ValueScale | None = None,
    **unknown: Any,
) -> BatchPlayer:
    """`as_player` for a live agent or the path of a `.zip`. `spec` is the text that named it."""
    name = game.name if isinstance(game, Game) else game
    one_of("the game", name, AGENT_GAMES)
    if unknown:
        unsuited = "radius" if name == "quinta" else "nodes"
        known = [one for one in AGENT_OPTIONS if one != unsuited]
        raise bad_options(str(spec), f"it has no {min(unknown)}", known)
    require_searchable(name, nodes)
    if observation is not None:
        one_of("observation", observation, ("planes", FLAT))
    agent, shared = _agent(source, name), actions == "parallel" and name == "quark"
    agent.value_scale = value_scale or getattr(source, "value_scale", agent.value_scale)
    one_of("value_scale", agent.value_scale, get_args(ValueScale))
    if isinstance(wrap, str):
        if not IMPORT_PATH.fullmatch(wrap):
            raise UsageError(f"wrap must name a function as module:function, not {wrap!r}")
        wrap = import_named(wrap, "wrapper")
    if shared and wrap is not None:
        raise UsageError('wrap is for single environments, not for actions="parallel": drop it')
    if wrap is not None and (not callable(wrap) or isinstance(wrap, gymnasium.Env)):
        raise UsageError("wrap must be a function, as in wrap=lambda env: FlattenObservation(env)")
    encodings = _encodings(agent, name, "team" if shared else actions, radius)
    if shared and isinstance(agent, FunctionAgent):
        agent, shared = FunctionAgent(batched(source)), False
    if normalize is not None and normalize is not False:
        require_extra("train", "normalize")
        from quintaquark.baselines.agents.sb3.loading import statistics_of

        normalize = statistics_of(normalize, source if isinstance(source, Path) else None) or False
    options = Options(name, encodings, shared, wrap, normalize, spec, observation)
    player = AgentPlayer(agent, game, seed, options, temperature)
    if value_scale and player.value_scale is None:
        raise UsageError(f"{agent.name} gives no values: leave value_scale out")
    if isinstance(own_name := getattr(source, "name", None), str):
        player.name = own_name
    elif digest := player.weights_hash:
        player.name += f"-{digest[:6]}"  # so that two of one class can meet in a tournament
    return with_search(player, seed, nodes)


#: The options of a spec that are arguments of `as_player`.
AGENT_OPTIONS = inspect.getfullargspec(agent_player).kwonlyargs


def require_searchable(game: str, nodes: int) -> None:
    if whole_number("nodes", nodes, 0) and game != "quinta":
        raise UsageError(
            "a Quark turn has up to 4^32 forms, too many for a tree search: leave nodes out"
        )


def with_search(player: AgentPlayer, seed: int | None, nodes: int | None) -> BatchPlayer:
    """The search is imported only if `nodes` asks for it, as its tables take a moment to build."""
    if not nodes:
        return player
    from quintaquark.baselines.agents.search import AgentTreePlayer

    return AgentTreePlayer(player, seed, nodes)


def _encodings(agent: Agent, game: str, actions: str | None, radius: int | None) -> tuple[str, ...]:
    """The action encodings that an agent may have, given what it and the user state."""
    known, stated = AGENT_GAMES[game].encodings, agent.encoding
    if actions is not None:
        one_of("actions", actions, known)
    if radius is not None:
        if "team" not in known or actions not in (None, "team"):
            raise UsageError("only an agent of QuarkTeam-v1 has a radius: leave it out")
        actions = team_encoding(radius)
    elif actions in (None, "team") and stated in TEAM_RADII and "team" in known:
        return (str(stated),)
    if actions is None:
        stated = stated or agent.default_encoding
        return (str(stated),) if stated in known else known
    if stated not in (None, actions):
        raise UsageError(
            f"{agent.name} was trained with actions={stated}, not {actions}: "
            f"leave {'actions' if radius is None else 'radius'} out"
        )
    return (actions,)


def is_model(candidate: object) -> bool:
    """Whether it is a torch module, or has Stable-Baselines3's `predict`."""
    return _is_module(candidate) or _predicts(candidate)


def _is_module(candidate: object) -> bool:
    """`isinstance` without an import: if there is a module, torch has been imported."""
    return isinstance(candidate, getattr(sys.modules.get("torch.nn"), "Module", ()))


def _predicts(candidate: Any) -> bool:
    predict = getattr(candidate, "predict", None)
    if isinstance(candidate, type) or not callable(predict):
        return False
    if not callable(candidate):
        return True
    # A module or a function may have a `predict` of another kind, and is then called as it is.
    return inspect.ismethod(predict) and (
        hasattr(candidate, "obs_to_tensor")
        or "episode_start" in inspect.signature(predict).parameters
    )


def _agent(source: Any, game: str) -> Agent:
    if isinstance(source, Path) or _predicts(source):
        require_extra("train", "a Stable-Baselines3 player")
        from quintaquark.baselines.agents.sb3.agent import Sb3Agent

        return Sb3Agent.of(source, game)
    if _is_module(source):
        from quintaquark.baselines.agents.modules import ModuleAgent

        return ModuleAgent(source)
    if isinstance(source, Player) and not callable(source):
        raise UsageError(f"{source!r:.80} is a player already: use it as it is")
    if not callable(source) or isinstance(source, type):
        raise UsageError(
            f"{source!r:.80} gives no player: one needs the methods act(game) and reset(seed), "
            "or is a torch module, a Stable-Baselines3 model or a function(observations, masks)"
        )
    return FunctionAgent(source)
