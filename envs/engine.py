"""A batch of episodes. The single, vector and SB3 environments are all adapters around this."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np

from quintaquark.baselines import spaces
from quintaquark.baselines.builtin import tactic_names
from quintaquark.common.errors import one_of, whole_number
from quintaquark.common.jit import compiled_for
from quintaquark.common.jit.pool import run_on_threads
from quintaquark.common.jit.structs import Structs
from quintaquark.common.jit.sync import Job
from quintaquark.common.rng import as_seed
from quintaquark.common.threads import threads_for
from quintaquark.envs.episodes import (
    ACTING,
    ANY_SIDE,
    CHECK,
    DEALING,
    NO_OPENING,
    RESET,
    RESUME,
    STEP,
    Seat,
    Setup,
    Summary,
    episode_kernel,
)
from quintaquark.envs.opponents import Opponent, Opponents
from quintaquark.envs.options import EnvBase, EnvOptions, GameEnvSpec, fixed_argument
from quintaquark.envs.rendering import Renderer
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.encoding import Arrays
from quintaquark.games.rules import ENDINGS, Bools, Int64s

SIDES = {"random": ANY_SIDE, "first": 0, "second": 1}
_NO_ACTIONS = np.zeros((1, 1), np.int64)


class ResetNeededError(UsageError, gymnasium.error.ResetNeeded):
    """No episode is under way."""


class Engine:
    """The games, the agent's seat at each, and the opponents.

    The kernel releases the GIL and checks no bounds, so an adapter holds `games.lock`, which live
    views take too, from the start of a step or a reset until it has read the results. Its actions
    and arrays must come from the encoding's `rows` and `allocate`, or be just like those.
    """

    def __init__(
        self,
        spec: GameEnvSpec,
        metadata: dict[str, Any],
        count: int = 1,
        threads: int | None = 1,
        max_steps: int | None = None,
        /,
        *,
        opponent: Opponent = "advanced",
        seat: str = "random",
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        one_of("seat", seat, SIDES)
        self.options = EnvOptions(spec, **options)
        self.start, self.encoding = self.options.start, self.options.encoding
        self.observation_space = spaces.observation_space(self.encoding, self.options.observes_mask)
        self.action_space = spaces.action_space(self.encoding)
        self.tactic_names = tactic_names(spec.game)
        self.metadata = {**metadata, "tactics": tuple(self.tactic_names), "endings": ENDINGS}
        self.renderer = Renderer(render_mode, self.metadata)

        count = whole_number("num_envs", count, 1)
        self.games = Batch(self.start, count, encoding=self.encoding.name)
        self.seats = Seat.zeros(count)
        #: Seats get fresh seeds only when they need them, so that earlier copies get others.
        self._unseeded = np.ones(count, np.bool_)
        self.needs_reset, self._deals = True, self.start.random_start
        self._setup = Setup.zeros()
        self._setup["material_weight"] = self.options.rewards_material
        self._setup["opening_plies"] = self.options.opening_plies
        self._setup["encoding"], self._setup["side"] = self.encoding.id, SIDES[seat]
        if max_steps is not None:
            self._setup["max_steps"] = whole_number("max_episode_steps", max_steps, 1, 2**31 - 1)

        if threads is None:
            threads = threads_for(count // spec.envs_per_thread)
        self.threads = min(whole_number("threads", threads, 1), count)
        self._jobs = Job.zeros(int(self.threads > 1))
        #: By whether they deal a random start.
        self._kernels: dict[bool, Callable[..., Summary]] = {}
        self.opponents = Opponents(self.start, self.seats)
        self.opponents.assign(opponent, self.games.indices(None))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kernels": {}}

    def seed(self, slots: Sequence[int] | Int64s, seeds: Sequence[int | None] | Int64s) -> None:
        pairs = zip(slots, seeds, strict=True)
        given = {slot: as_seed(seed) for slot, seed in pairs if seed is not None}
        self.seats["seed"][list(given)] = list(given.values())
        self.seats["draws"][list(given)] = 0
        self._unseeded[list(given)] = False

    def seeds(self) -> Int64s:
        """Each seat's seed. Those that have none yet draw it now."""
        if len(slots := np.flatnonzero(self._unseeded)):
            self.seed(slots, as_seed(None) // 2 + slots)
        seeds: Int64s = self.seats["seed"]
        return seeds

    def reset(
        self, slots: Any, position: Game | None, arrays: Arrays, command: int = RESET
    ) -> Summary:
        """Begin new episodes in `slots`, any NumPy index, and write the observations."""
        if self.needs_reset:
            self.seeds()
        self.seats["phase"][slots] = DEALING
        setup, start = self._setup, self.start
        if position is not None:
            setup, start = setup.copy(), position
            setup["given"] = True
            self.games.logs[slots, : start.plies] = start.logs[0, : start.plies]
        return self._run(command, setup, start, _NO_ACTIONS, arrays)

    def step(self, actions: Int64s, arrays: Arrays) -> Summary:
        """Take checked actions, or begin a new episode where the last has ended."""
        if self.needs_reset:
            raise ResetNeededError("no episode is under way: call reset() before step()")
        if self.options.raises:
            self._run(CHECK, self._setup, self.start, actions, arrays)
            acting = (self.seats["phase"] == ACTING) & ~self.games.over
            self.games.select().require_legal(self.encoding.id, actions, acting)
        return self._run(STEP, self._setup, self.start, actions, arrays)

    def _run(
        self, command: int, setup: Structs[Setup], start: Game, actions: Int64s, arrays: Arrays
    ) -> Summary:
        games, deals = self.games, self._deals if start is self.start else start.random_start
        # If an opponent raises, its games are left half stepped.
        self.needs_reset = True
        while True:
            arguments = (
                games.states,
                games.logs,
                self.seats,
                setup,
                self.opponents.table,
                start.states,
                self.options.book,
                actions,
                arrays,
                command,
                self._jobs,
            )
            if deals not in self._kernels:
                kernel = episode_kernel(start.name, self.encoding.is_team, deals)
                self._kernels[deals] = compiled_for(kernel, arguments)
            summary = self._kernels[deals](*arguments)
            if self.threads > 1 and command != CHECK and not summary[0]:
                summary = run_on_threads(self._jobs, len(self.seats), self.threads), *summary[1:]
            if summary[0] <= 0:
                self.needs_reset = False
                if summary[0]:
                    slot = -1 - summary[0]
                    raise out_of_turn(
                        games[slot], self.side(slot), slot if len(games) > 1 else None
                    )
                return summary
            if (self.seats["phase"] == NO_OPENING).any():
                self.seats["attempts"] = 0
                raise UsageError(
                    "the game always ends before the agent's first move: "
                    "use fewer opening_plies, another start or the other seat"
                )
            self.opponents.answer(games)
            command = RESUME

    def action_masks(self) -> Bools:
        with self.games.lock:
            sides = self.seats["side"].astype(np.int64)
            masks: Bools = spaces.observe_arrays(self.games, self.games.encoding, sides)[-1]
        return masks.view(np.bool_)

    def show(self) -> None:
        """In "human" mode, one window follows the first game."""
        if self.renderer.mode == "human":
            self.render(0)

    def render(self, slot: int) -> Any:
        with self.games.lock:
            game, tactic = self.games[slot].copy(), self.tactic(slot)
            marks = {"agent": self.side(slot), "opponent": self.opponent(slot)}
        return self.renderer.render(game, self.encoding.name, tactic, **marks)

    def tactic(self, slot: int) -> str | None:
        name: str | None = self.tactic_names[self.seats["tactic"][slot]]
        return name

    def side(self, slot: int) -> int:
        return int(self.seats["side"][slot])

    def opponent(self, slot: int) -> str:
        name: str = self.opponents.names[self.seats["opponent"][slot]]
        return name

    def array_infos(self, arrays: Arrays, rows: Any = slice(None)) -> dict[str, Any]:
        """Those rows of the infos that the kernel wrote."""
        if self.encoding.is_team:
            return {"action_mask": arrays[-1][rows], "piece_rewards": arrays[-2][rows]}
        return {"action_mask": arrays[-1][rows]}

    def numeric_infos(self) -> dict[str, Any]:
        """What `info="numeric"` gives besides `array_infos`, with a value for each seat."""
        seats = self.seats
        return {
            "tactic": seats["tactic"].astype(np.int64),
            "ending": seats["ending"].astype(np.int64),
            "opponent": (seats["opponent"] - seats["pool"]).astype(np.int64),
            "score": seats["score"].copy(),
        }


class EngineAdapter(EnvBase):
    """What the adapters of an engine share. The opponent may be set at any time."""

    _engine: Engine

    @property
    def _renderer(self) -> Renderer:  # type: ignore[override]
        return self._engine.renderer

    def _set_argument(self, name: str, value: Any) -> None:
        if name != "opponent":
            raise fixed_argument(name)
        self.set_opponent(value)

    def set_opponent(self, opponent: Opponent, indices: Any = None) -> None:
        """Change the opponent from its next move on.

        Args:
            opponent: A player or a pool, as the constructor takes them.
            indices: The environments of a batch, as numbers or as a mask. By default all.
        """
        engine = self._engine
        with engine.games.lock:
            engine.opponents.assign(opponent, engine.games.indices(indices))

    def set_opponent_weights(self, weights: Sequence[float], indices: Any = None) -> None:
        """Change the pool's weights from each next episode on. No player is loaded again.

        Args:
            weights: A number of 0 or more for each member, in the pool's order.
            indices: The environments of a batch, as numbers or as a mask. By default all.
        """
        engine = self._engine
        with engine.games.lock:
            engine.opponents.set_weights(weights, np.unique(engine.games.indices(indices)))

    def opponent_weights(self, index: int = 0) -> list[tuple[str, float]]:
        """The pool of opponents.

        Args:
            index: The environment of a batch.

        Returns:
            Each member's name and its probability of being drawn, in the pool's order.
        """
        with self._engine.games.lock:
            return self._engine.opponents.weights(index)


def out_of_turn(game: Game, side: int, slot: int | None = None) -> UsageError:
    """The error for a step after a change to the live game has taken `side`'s turn away."""
    return UsageError(
        f"the live game{'' if slot is None else f' {slot}'} was changed outside the environment, "
        f'and the action is {game.side_names[side]}\'s but the game stands at "{game.status()}": '
        'undo that change, or go on from there with reset(options={"game": game}); '
        "try moves out on game.copy()"
    )
