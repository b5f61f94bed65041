"""A player's opinions of a whole game, worked out in the background."""

from concurrent.futures import Future

from quintaquark.baselines import load_player
from quintaquark.baselines.player import describe
from quintaquark.baselines.registry import Spec
from quintaquark.games import Game
from quintaquark.viewer.opinions import opinion_of
from quintaquark.viewer.replay import Replay
from quintaquark.viewer.scene import Opinion, Overlay
from quintaquark.viewer.window.match import Computer
from quintaquark.viewer.window.worker import Worker


class Adviser:
    def __init__(self, spec: Spec, game: Game, worker: Worker) -> None:
        self._spec, self._worker = spec, worker
        #: By game, since a file may hold both.
        self._computers = {game.name: Computer.load(spec, game)}
        self.overlay = Overlay(self._computers[game.name].name, [])
        #: The position on show. The nearest to it are studied first.
        self.focus = 0
        self._unseen: set[int] = set()
        self._study: Future[None] | None = None

    def computer_for(self, game: Game) -> Computer:
        if game.name not in self._computers:
            self._computers[game.name] = Computer.load(self._spec, game)
        load_player(self._computers[game.name].player, game)  # refuses another board size
        return self._computers[game.name]

    def study(self, replay: Replay) -> None:
        self.stop()
        opinions: list[Opinion | None] = [None] * (replay.plies + 1)
        unseen = self._unseen = set(range(len(opinions)))
        self.overlay = Overlay(self.overlay.player, opinions)

        def work() -> None:
            player = self.computer_for(replay.game).player
            while left := unseen.copy():
                ply = min(left, key=lambda ply: abs(ply - self.focus))
                unseen.discard(ply)
                opinions[ply] = opinion_of(player, replay.scene(ply).game)

        self._study = self._worker.submit(work)

    def stop(self) -> None:
        self._unseen.clear()

    @property
    def busy(self) -> bool:
        return self._study is not None and not self._study.done()

    @property
    def failure(self) -> str | None:
        error = self._study.exception() if self._study and self._study.done() else None
        return f"No overlay: {describe(error)}" if error else None
