"""A batch of episodes. The single, vector and SB3 environments are all faces of this."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from quintaquark.baselines.builtin import tactic_names
from quintaquark.common.errors import one_of, whole_number
from quintaquark.common.rng import as_seed
from quintaquark.common.threads import spread, usable_cores
from quintaquark.envs import episodes
from quintaquark.envs.episodes import ACTING, DEALING, NO_OPENING, RESET, RESUME, STEP, Summary
from quintaquark.envs.opponents import Opponent, Opponents
from quintaquark.envs.options import EnvOptions, GameEnvSpec
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.encoding import Arrays
from quintaquark.games.rules import Bools, Int64s, State

SIDES = {"random": episodes.ANY_SIDE, "first": 0, "second": 1}


class ResetNeededError(UsageError, gymnasium.error.ResetNeeded):
    pass


class Engine:
    def __init__(
        self,
        kind: GameEnvSpec,
        count: int,
        threads: int | None,
        /,
        *,
        opponent: Opponent = "advanced",
        seat: str = "random",
        **options: Any,
    ) -> None:
        one_of("seat", seat, SIDES)
        self.terms = terms = EnvOptions(kind, **options)
        self.start, count = terms.start, whole_number("num_envs", count, 1)
        self.games = Batch(self.start, count, encoding=terms.encoding)
        self.encoding = self.games.encoding
        self.tactic_names = tactic_names(kind.game)
        self.seats = np.zeros(count, episodes.SEAT)
        self.seats["stream"] = np.random.default_rng().integers(2**63, size=count)
        self.needs_reset = True
        self.raises = terms.raises
        setup = terms.rewards_material, terms.opening_plies, self.encoding.form, SIDES[seat], False
        self._setup = np.array([setup], episodes.SETUP)
        self._no_actions = np.zeros((1, 1), np.int64)
        if threads is None:
            threads = max(1, min(usable_cores(), count // kind.envs_per_thread))
        self.threads = min(whole_number("threads", threads, 1), count)
        self._bounds = [count * span // self.threads for span in range(self.threads + 1)]
        self.opponents = Opponents(self.start)
        self.set_opponent(opponent)

    def set_opponent(self, opponent: Opponent, slots: Any = None) -> None:
        self.opponents.assign(opponent, self.seats, self.games.indices(slots))

    def seed(self, slots: Int64s, seeds: Sequence[int | None]) -> None:
        given = {
            slot: as_seed(seed)
            for slot, seed in zip(slots.tolist(), seeds, strict=True)
            if seed is not None
        }
        self.seats["stream"][list(given)] = list(given.values())
        self.seats["draws"][list(given)] = 0

    def reset(
        self, slots: Any, position: Game | None, arrays: Arrays, command: int = RESET
    ) -> Summary:
        """Begin new episodes in `slots`, any NumPy index, and write the observations."""
        self.seats["phase"][slots] = DEALING
        setup, start = self._setup, self.start
        if position is not None:
            setup, start = setup.copy(), position
            setup["given"] = True
            self.games.logs[slots, : start.plies] = start.logs[0, : start.plies]
        return self._run(command, setup, start.states, self._no_actions, arrays)

    def step(self, actions: Int64s, arrays: Arrays) -> Summary:
        """Take checked actions, or begin a new episode where the last has ended."""
        if self.needs_reset:
            raise ResetNeededError("no episode is under way: call reset() before step()")
        if self.raises:
            acting = self.seats["phase"] == ACTING
            self.games.select().require_legal(self.encoding.form, actions, acting)
        return self._run(STEP, self._setup, self.start.states, actions, arrays)

    def _run(
        self, command: int, setup: State, start: State, actions: Int64s, arrays: Arrays
    ) -> Summary:
        run, games = episodes.episode_kernel(self.start.name), self.games
        fixed = (
            games.states,
            games.logs,
            self.seats,
            setup,
            self.opponents.table,
            start,
            actions,
            arrays,
        )
        # If an opponent raises, its games are left half stepped.
        self.needs_reset = True
        while True:
            if self.threads == 1:
                summary = run(*fixed, command, 0, self._bounds[1])
            else:
                summary = max(spread(run, (*fixed, command), self._bounds))
            if not summary[0]:
                self.needs_reset = False
                return summary
            self._require_openings()
            self.opponents.answer(games, self.seats)
            command = RESUME

    def _require_openings(self) -> None:
        if (self.seats["phase"] == NO_OPENING).any():
            self.seats["attempts"] = 0
            raise UsageError(
                "the game always ends before the agent's first move: "
                "use fewer opening_plies, another start or the other seat"
            )

    def action_masks(self) -> Bools:
        arrays = self.encoding.allocate(len(self.seats))
        sides = self.seats["side"].astype(np.int64)
        self.start.kernels.observe_all(self.games.states, self.encoding.form, sides, arrays)
        masks: Bools = arrays[-1].view(np.bool_)
        return masks

    def tactic(self, slot: int) -> str | None:
        name: str | None = self.tactic_names[self.seats["tactic"][slot]]
        return name

    def side(self, slot: int) -> int:
        return int(self.seats["side"][slot])

    def opponent(self, slot: int) -> str:
        name: str = self.opponents.names[self.seats["opponent"][slot]]
        return name
