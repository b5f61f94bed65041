"""The judge: a player that values every position of a game, and explains the moves that lost value.

Each game has its own way of measuring a loss and of naming it: see `quinta.py` and `quark.py`.
"""

import copy
import re
from typing import Any

from quintaquark.baselines.entrant import Answer, Entrant
from quintaquark.baselines.judge import common
from quintaquark.baselines.judge.common import Analysis, Candidate, Mistake, Piece
from quintaquark.baselines.judge.quark import QuarkAnalyser
from quintaquark.baselines.judge.quinta import QuintaAnalyser
from quintaquark.baselines.player import require_outcomes
from quintaquark.baselines.search import SearchBudget, SearchingPlayer
from quintaquark.baselines.specs import Spec, canonical_spec, is_text, load_player, split_spec
from quintaquark.games import Game, UsageError
from quintaquark.games.records import Record

__all__ = ["Analysis", "Candidate", "Judge", "Mistake", "Piece"]

_ANALYSERS: dict[str, type[common.Analyser[Any]]] = {
    "quinta": QuintaAnalyser,
    "quark": QuarkAnalyser,
}
#: What each kind of mistake means, by game.
KINDS = {name: analyser.kinds for name, analyser in _ANALYSERS.items()}
#: In lines, a search gets this fraction of its budget, but no fewer nodes than these.
_QUICK_DIVISOR, _QUICK_NODES = 8, 150
_RETURNS = "The judge's values are its training returns, cut to -1 to 1, and not expected results."


class Judge:
    """A player with values, used to analyse positions and games.

    Args:
        player: A player or its spec. Unless `nodes` is given, Quinta's champion searches less than
            it does in play.
        game: The game's name, or a game whose board the player must be able to play.

    Raises:
        UsageError: If the player has no values.
    """

    def __init__(self, player: Spec = "champion", game: str | Game = "quinta") -> None:
        analyser = _ANALYSERS.get(game if isinstance(game, str) else game.name)
        if analyser and isinstance(player, str):
            target, options = split_spec(canonical_spec(player))
            if re.fullmatch(r"champion-v\d+", target.lower()) and not options:
                player = target + analyser.champion_options
        self.player = load_player(player, game)
        self.name: str = (
            canonical_spec(player) if is_text(player) else getattr(self.player, "name", "")
        ) or type(player).__name__
        if not getattr(self.player, "value_scale", hasattr(self.player, "assess")):
            raise self._without_values()

    def view(self, game: Game) -> Answer:
        """Judge one position.

        Args:
            game: A game that is not over.

        Returns:
            The judge's `move`, and the mover's `value` from -1 (lost) to 1 (won).
        """
        return self._asker(Entrant(self.player, game))(game)

    def analyse(
        self, game: Game | Record, opening_plies: int = 0, progress: common.Progress | None = None
    ) -> Analysis:
        """Judge a whole game.

        Args:
            game: A game at its last position, or a record.
            opening_plies: How many moves were dealt, and so are nobody's mistake. A record
                brings its own.
            progress: Called often with the steps done and their total. Raise from it to cancel.

        Returns:
            The values and the mistakes.
        """
        winner = game.winner
        if isinstance(game, Record):
            opening_plies, game = game.opening_plies, game.replay()
        # The position that a player forfeited in says nothing about the moves that led to it.
        loser = None if winner is None or game.ending == "illegal" else 1 - winner
        entrant, quick = Entrant(self.player, game), Entrant(_with_less_search(self.player), game)
        ask, ask_quickly = self._asker(entrant), self._asker(quick)
        analyser = _ANALYSERS[game.name](
            game.at(game.plies), self.player, ask, ask_quickly, progress or (lambda *_: None)
        )
        caveats = entrant.caveats + ((_RETURNS,) if entrant.value_scale == "return" else ())
        found = analyser.analysis(self.name, min(opening_plies, game.plies), loser)
        return found._replace(caveats=caveats)

    def _asker(self, entrant: Entrant) -> common.Ask:
        """Asks about the positions that can come from one start, each of them once."""
        answers: dict[bytes, Answer] = {}

        def ask(game: Game) -> Answer:
            if (key := game.codes.tobytes()) not in answers:
                answer = entrant.review(game)
                if answer.value is None:
                    raise self._without_values()
                if entrant.value_scale == "outcome":
                    require_outcomes(self.name, answer.value)
                answers[key] = answer._replace(value=min(max(answer.value, -1.0), 1.0))
            return answers[key]

        return ask

    def _without_values(self) -> UsageError:
        return UsageError(
            f"the player {self.name} gives no values, so it cannot judge: "
            "use champion, search or an agent with a value head"
        )


def _with_less_search(player: Any) -> Any:
    if not isinstance(player, SearchingPlayer):
        return player
    quick, (nodes, seconds) = copy.copy(player), player.budget
    nodes = min(max(nodes // _QUICK_DIVISOR, _QUICK_NODES), nodes)
    quick.budget = SearchBudget(nodes, seconds and seconds / _QUICK_DIVISOR)
    return quick
