"""Players with known faults, and a way to run the command line."""

import os
import signal
import sys

import pytest

from quintaquark.baselines import load_player
from quintaquark.cli import main
from quintaquark.games import Quinta

HERE = "tests.arena.support"
#: The second player's third move, ply 5, leaves an open three alone.
IGNORED_THREE = "K10 K9 L10 L9 M10 A1 N10 O10 J10"


def position(moves, size=19):
    game = Quinta(size)
    for text in moves.split():
        game.play(game.parse_move(text))
    return game


class OneAtATime:
    """Novice with no batched form. It notices if it is moved between games without a reset."""

    def __init__(self, game="quinta", seed=0, name=None):
        self.name, self._player, self._seen = name, load_player("novice", game, seed), []

    def reset(self, seed=None):
        self._player.reset(seed)
        self._seen = []

    def act(self, game):
        assert game.notation[: len(self._seen)] == self._seen
        self._seen = game.notation
        return self._player.act(game)


class Faulty(OneAtATime):
    """It fails in its games as Black: by `how`, raising, exiting or playing on the centre stone."""

    def __init__(self, game="quinta", seed=0, how="raise", name=None):
        super().__init__(game, seed, name)
        self._how = how

    def act(self, game):
        print("thinking")
        if game.mover == 0:
            return super().act(game)
        if self._how == "raise":
            raise RuntimeError("</script>\x1b[2J out of memory")
        if self._how == "exit":
            sys.exit("giving up")
        return game.moves[-1]


class BatchFaulty(Faulty):
    def act_batch(self, games, seeds):
        return [Faulty(how=self._how).act(game) for game in games]


class Broken(OneAtATime):
    """It fails at every move."""

    def act(self, game):
        raise RuntimeError("no model")


class Unlucky(OneAtATime):
    """It fails in its game with this number, from 1, and in no other."""

    def __init__(self, game_number):
        super().__init__(name="unlucky")
        self._left = game_number

    def reset(self, seed=None):
        super().reset(seed)
        self._left -= 1

    def act(self, game):
        return super().act(game) if self._left else game.moves[-1]


class Doomed(OneAtATime):
    """It kills its process at the start of game number $DIE_AT_GAME."""

    games = 0

    def reset(self, seed=None):
        super().reset(seed)
        self.games += 1
        if str(self.games) == os.environ.get("DIE_AT_GAME"):
            os.kill(os.getpid(), signal.SIGKILL)


def run_cli(capsys, *arguments):
    """The exit code, standard output and standard error."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "argv", ["quintaquark", *map(str, arguments)])
        main()
    return stop.value.code or 0, *capsys.readouterr()


def untimed(result):
    """A result as plain data, without the fields that differ from run to run."""
    if hasattr(result, "model_dump"):
        return untimed(result.model_dump())
    if isinstance(result, dict):
        return {key: untimed(value) for key, value in result.items() if "seconds" not in key}
    return [untimed(item) for item in result] if isinstance(result, list) else result
