"""Any player, seated at many games at once. Environments, matches and the viewer ask through it."""

import functools
import math
from collections import defaultdict
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.builtin import tactic_names
from quintaquark.baselines.faults import FAULTS, failure
from quintaquark.baselines.player import BatchPlayer, Decision, Memory, ObjectPlayer, move_of
from quintaquark.baselines.specs import Spec, canonical_spec, is_text, load_player, path_of
from quintaquark.games import Batch, Game
from quintaquark.games.game import Move
from quintaquark.games.rules import Int64s

_ONLY_SLOT = np.zeros(1, np.int64)


class Answer(NamedTuple):
    """A row of a `Decision`. What the player lacks, or was not asked for, is None or empty."""

    move: Move
    tactic: str | None
    #: The mover's prospects.
    value: float | None
    #: Shaped like `game.legal_mask()`. Without a policy, they mark the move or, in Quinta, the
    #: tactic's candidates.
    probabilities: NDArray[np.float32]
    has_policy: bool
    #: In Quark, each piece's tactic by `(row, col)`.
    piece_tactics: dict[tuple[int, int], str]

    @property
    def policy(self) -> NDArray[np.float32] | None:
        return self.probabilities if self.has_policy else None


class Entrant:
    """A player with its name, and with what it remembers of the game in each slot.

    A user's player without `act_batch` may remember its game, so a spec gives each slot a player of
    its own. An object cannot be multiplied without cutting it off from its owner, so it is `shared`
    by all slots.
    """

    def __init__(self, spec: Spec, game: Game, seed: int = 0) -> None:
        self.player = load_player(spec, game, seed)
        another = functools.partial(load_player, spec, game.name) if is_text(spec) else None
        self._decider = decider = (
            self.player
            if isinstance(self.player, BatchPlayer)
            else ObjectPlayer(self.player, game.name, another)
        )
        self.name: str = canonical_spec(spec) if is_text(spec) else decider.name
        # What the player states, as `BatchPlayer` describes it.
        self.weights_hash = decider.weights_hash
        self.encoding, self.value_scale = decider.encoding, decider.value_scale
        self.batched, self.games_at_once = decider.batched, decider.games_at_once
        self.caveats = decider.caveats_in(game)
        self.shared = not self.batched and not is_text(spec)
        self.spec = spec
        self._memories: defaultdict[int, Memory] = defaultdict(dict)

    @property
    def size(self) -> int | None:
        return self._decider.size

    def has_weights(self, stored_hash: str | None) -> bool:
        """Whether a stored `weights_hash` is this player's. A zip's was once that of its file."""
        path = path_of(self.spec)
        of_file = sha256(path.read_bytes()).hexdigest() if path and path.is_file() else None
        return stored_hash in (self.weights_hash, of_file or self.weights_hash)

    def begin(self, slots: Int64s, seeds: Int64s) -> None:
        """New games begin in these slots. The player is told before its first move in each."""
        if self._decider.remembers:
            for slot, seed in zip(slots.tolist(), seeds.tolist(), strict=True):
                self._memories[slot]["seed"] = seed

    def reply(self, batch: Batch, slots: Int64s, seeds: Int64s, full: bool = False) -> Decision:
        """The decision for `batch[slots]`, which is left as it was whatever the player does.

        A user's player's errors are in the decision's `faults`. A shipped or stored player's, and
        the machine's, are raised as a `UsageError`: they say nothing about who plays better.
        """
        remembers = self._decider.remembers
        memories = [self._memories[slot] for slot in slots.tolist()] if remembers else None
        try:
            return self._decider.decide(batch.select(slots), seeds, full, memories)
        except FAULTS as fault:
            raise failure(self.name, fault) from fault

    def ask(self, game: Game, seed: int, *, new_game: bool = False, full: bool = False) -> Answer:
        """The player's next move in one game, which it follows from call to call.

        Any fault is raised as a `UsageError` that names the player.
        """
        game.require_playing()
        seeds = np.array([seed], np.int64)
        if new_game:
            self.begin(_ONLY_SLOT, seeds)
        decision = self.reply(Batch(game, 1), _ONLY_SLOT, seeds, full)
        for fault in decision.faults.values():
            raise failure(self.name, fault) from fault
        tactic, details = tactic_names(game.name)[decision.tactics[0]], None
        if decision.explanations:
            tactic, details = decision.explanations[0]
        value, probabilities = float(decision.values[0]), decision.probabilities(game)
        if isinstance(details, list):
            probabilities[details] = 1 / len(details)
        return Answer(
            move_of(game, decision.codes),
            tactic,
            None if math.isnan(value) else value,
            probabilities,
            decision.policy is not None,
            details if isinstance(details, dict) else {},
        )

    def review(self, game: Game) -> Answer:
        """The full answer for a position of a finished game, whatever was asked before it.

        An agent with a memory is shown the game from its first move.
        """
        self._memories[0].update(first_ply=0, review=True)
        return self.ask(game, 0, new_game=True, full=True)


def play_replies(batch: Batch, slots: Int64s, replies: Decision) -> None:
    """Make the moves. A player that failed forfeits that game."""
    sound = np.ones(len(slots), np.bool_)
    for row in replies.faults:
        sound[row] = False
        batch[slots[row]].forfeit()
    batch.play_codes(slots[sound], replies.codes[sound])
