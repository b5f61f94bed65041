"""Any player, seated at many games at once. The environments and the arena ask through this."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.builtin import NO_TACTIC, BuiltinPlayer
from quintaquark.baselines.player import FAULTS
from quintaquark.baselines.registry import Spec, is_text, load_player, pinned
from quintaquark.games import Batch, Game
from quintaquark.games.rules import Int64s


class Replies(NamedTuple):
    """In the order of the slots that were asked."""

    codes: Int64s
    tactics: Int64s
    #: By position in the above: what the player raised, or why its move is illegal.
    faults: dict[int, BaseException]


class Entrant:
    """A player with `act_batch` is asked once for all games.

    Any other may remember its game, so a spec gives each slot a player of its own. An object cannot
    be multiplied without cutting it off from its owner, so it is `shared` by all slots.
    """

    def __init__(self, spec: Spec, game: Game) -> None:
        self.player = load_player(spec, game)
        self.batched = hasattr(self.player, "act_batch")
        self.shared = not self.batched and not is_text(spec)
        self.name: str = pinned(spec) if is_text(spec) else _name_of(self.player)  # type: ignore[arg-type]
        self.weights_hash: str | None = getattr(self.player, "weights_hash", None)
        self._spec, self._game = spec, game.name
        self._players = {0: self.player}
        self._new_games: dict[int, int] = {}

    def begin(self, slots: Int64s, seeds: Int64s) -> None:
        """New games begin in these slots. Their players are reset before their first moves."""
        if not self.batched:
            self._new_games.update(zip(slots.tolist(), seeds.tolist(), strict=True))

    def reply(self, batch: Batch, slots: Int64s, seeds: Int64s) -> Replies:
        """The moves for `batch[slots]`, which is left as it was whatever the player does."""
        if isinstance(self.player, BuiltinPlayer):
            return Replies(*self.player.choose(batch.select(slots), seeds), {})
        replies = Replies(np.zeros(len(slots), np.int64), np.full(len(slots), NO_TACTIC), {})
        if not self.batched:
            _ask_each(replies, batch, slots, lambda k: self._act(int(slots[k]), batch))
            return replies
        try:
            moves = self.player.act_batch(batch.select(slots), seeds.copy())
            replies.codes[:] = batch.select(slots).move_codes(moves)
        except FAULTS:
            # Only the games that the player fails at should suffer.
            def ask_alone(k: int) -> Any:
                return self.player.act_batch(batch.select(slots[[k]]), seeds[[k]])[0]

            _ask_each(replies, batch, slots, ask_alone)
        return replies

    def _act(self, slot: int, batch: Batch) -> Any:
        if slot not in self._players:
            self._players[slot] = load_player(self._spec, self._game)
        if slot in self._new_games:
            self._players[slot].reset(self._new_games.pop(slot) % 2**32)
        return self._players[slot].act(batch[slot].copy())


def _name_of(player: Any) -> str:
    name = getattr(player, "name", None)
    return name if isinstance(name, str) else type(player).__name__


def _ask_each(replies: Replies, batch: Batch, slots: Int64s, ask: Callable[[int], Any]) -> None:
    for k, slot in enumerate(slots):
        try:
            replies.codes[k] = batch[slot].move_code(ask(k))
        except FAULTS as error:
            replies.faults[k] = error


def play_replies(batch: Batch, slots: Int64s, replies: Replies) -> None:
    """Make the moves. A player that failed forfeits that game."""
    sound = np.ones(len(slots), np.bool_)
    for k in replies.faults:
        sound[k] = False
        batch[slots[k]].forfeit()
    batch.play_codes(slots[sound], replies.codes[sound])
