"""Tournaments: matches among many players, saved in a folder as they go.

One can be resumed after a kill at any moment. Games are only appended, in a fixed order, and every
other file is replaced whole.
"""

import contextlib
import itertools
import json
import logging
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from pydantic import RootModel

from quintaquark.arena.conditions import RANDOM, Conditions, even_games
from quintaquark.arena.entries import (
    as_begun,
    listed,
    require_distinct,
    source_hash,
    with_checkpoints,
)
from quintaquark.arena.formats import csv_text
from quintaquark.arena.ladder import scale_of
from quintaquark.arena.match import Clock, Match, MatchRunner, Progress, name_of
from quintaquark.arena.results import FORMAT, Setting
from quintaquark.arena.tally import Diagnostics, Played
from quintaquark.arena.tournament_results import SPREADSHEETS, TournamentResult, result_of
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.specs import Spec
from quintaquark.common.errors import FileInUseError
from quintaquark.common.files import (
    PathLike,
    discard_leftovers,
    expanded,
    lock_folder,
    printable,
    write_text,
)
from quintaquark.common.validation import read_json
from quintaquark.distributed import connected
from quintaquark.games import Game, UsageError
from quintaquark.games.records import jsonl
from quintaquark.games.records.files import TOURNAMENT_GAMES, appending, read_games

CONFIG, CLOCKS, RESULTS, REPORT = "tournament.json", "clocks.json", "results.json", "report.html"
_FILES = CONFIG, TOURNAMENT_GAMES, CLOCKS, RESULTS, REPORT, *SPREADSHEETS
_log = logging.getLogger("quintaquark")
_SECONDS_BETWEEN_CLOCK_SAVES = 1.0


def tournament(
    game: str | Game,
    players: Sequence[Spec],
    games: int = 200,
    seed: int = 0,
    out: PathLike | None = None,
    *,
    gauntlet: bool = False,
    checkpoints: bool = False,
    anchors: bool = True,
    opening_plies: int | None = None,
    openings: PathLike | None = None,
    progress: Progress | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
) -> TournamentResult:
    """Rate players by a round robin, in which each two play `benchmark`'s first `games` games.

    Args:
        game: As in `benchmark`.
        players: Their specs, or objects that each have a different `name`.
        games: How many games each two play; an even number.
        seed: As in `benchmark`.
        out: A folder for the games, tables and report. If it holds the beginning of this
            tournament, play goes on from there.
        gauntlet: The first player meets the others, who do not meet each other.
        checkpoints: A run folder enters all its checkpoints.
        anchors: Under the conditions of one of the ladder's scales, hold the rungs that take part
            at their published ratings. Otherwise only Advanced is held, at 1000.
        opening_plies: As in `benchmark`.
        openings: As in `benchmark`.
        progress: As in `benchmark`.
        workers: As in `benchmark`.
        ray_address: As in `benchmark`.

    Returns:
        The Elo ratings with their 95% intervals, every match, and a diagnosis of each player.
    """
    games, specs = even_games(games), listed(players)
    if begun := saved_config(out):  # it goes on under the defaults that it began with
        specs = [as_begun(spec, begun.players) for spec in specs]
        if openings is None and begun.openings == RANDOM:
            openings = RANDOM
    conditions = Conditions.of(game, seed, opening_plies, openings)
    start = conditions.start
    teams = [
        with_checkpoints(spec, start) if checkpoints else [Entrant(spec, start)] for spec in specs
    ]
    entrants = [entrant for team in teams for entrant in team]
    require_distinct(entrants)
    challengers = len(teams[0]) if gauntlet else 0
    clocks = {entrant: Clock() for entrant in entrants}
    matches = [
        Match(conditions, (first, second), (clocks[first], clocks[second]), diagnosed=True)
        for (a, first), (b, second) in itertools.combinations(enumerate(entrants), 2)
        if not gauntlet or a < challengers <= b
    ]
    if not matches:
        raise UsageError("a tournament needs an opponent: add a player, such as advanced")
    config = TournamentConfig(
        **conditions.setting,
        players=list(map(name_of, entrants)),
        weights_hashes=[entrant.weights_hash for entrant in entrants],
        source_hashes=[source_hash(entrant.name) for entrant in entrants],
        challengers=challengers,
        games=games,
    )
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(connected(workers, ray_address))
        runner = MatchRunner(conditions, entrants, cluster, progress, games * len(matches))
        path = stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out
        folder = TournamentFolder(expanded(path), matches, games, list(clocks.values()))
        stack.enter_context(lock_folder(folder.path))
        folder.claim(config, entrants)
        runner.done = folder.restore()
        folder.play(runner)
        result = result_of(matches, clocks, scale_of(conditions) if anchors else None)
        if out is not None:
            folder.publish(result)
    return result


class TournamentConfig(Setting):
    players: list[str]
    weights_hashes: list[str | None]
    #: Of the modules of the players that are given as `module:attribute`.
    source_hashes: list[str | None] | None = None
    #: In a gauntlet, so many players at the front meet the others; in a round robin, 0.
    challengers: int
    #: In each match.
    games: int


@dataclass
class TournamentFolder:
    path: Path
    matches: Sequence[Match]
    #: In each match.
    games: int
    #: By player.
    clocks: Sequence[Clock]

    def claim(self, config: TournamentConfig, entrants: Sequence[Entrant]) -> None:
        """Refuse a folder that holds anything but the beginning of this tournament."""
        path = self.path
        if saved := saved_config(path):
            _require_same(path, saved, config, entrants)
        elif taken := [name for name in _FILES if (path / name).exists()]:
            raise UsageError(f"{path} has a {taken[0]} but no {CONFIG}: choose another folder")
        else:
            write_text(path / CONFIG, config.to_json())
        discard_leftovers(path / name for name in _FILES)

    def restore(self) -> int:
        """Count the saved games, and return their number. Each must be the one that is due."""
        matches, games, clocks = self.matches, self.games, self.clocks
        # Timings differ from run to run, so they stay out of the games, and may be lost.
        with contextlib.suppress(UsageError):
            saved = read_json(self.path / CLOCKS, RootModel[list[Clock]], FORMAT, "").root
            if len(saved) == len(clocks) and all(0 <= one.seconds < 1e12 for one in saved):
                for clock, spent in zip(clocks, saved, strict=True):
                    clock.add(spent)
        self._append("")  # drops a last line that a crash cut off
        for record, game, index in read_games(self.path / TOURNAMENT_GAMES):
            match, number = matches[min(index // games, len(matches) - 1)], index % games
            opening, fault = record.opening_plies, record.tags.get("Forfeit")
            played = Played(number, match.names, game, opening, record.tactics, fault)
            dealt = match.conditions.open(np.array([number]))[0]
            is_due = played.record == record and game.at(opening).fingerprint == dealt.fingerprint
            if not (is_due and game.over and len(match.tally) < games):
                raise UsageError(
                    f"{self.path / TOURNAMENT_GAMES}, game {index + 1}: it is not the one that "
                    "this tournament plays there; choose another folder, or delete it and those "
                    "after it"
                )
            match.tally.count(played.outcome(None))
            match.tally.diagnose(Diagnostics.of_both([played]))
        if done := sum(len(match.tally) for match in matches):
            _log.warning(printable(f"Resuming after the {done} games saved in {self.path}."))
        return done

    def play(self, runner: MatchRunner) -> None:
        """Play, save and count the games that each match lacks."""
        due = [(match, range(len(match.tally), self.games)) for match in self.matches]
        saved_at = time.monotonic()
        with contextlib.closing(runner.digests(due, jsonl.format_record, resumed=True)) as digests:
            for match, (outcomes, diagnostics) in digests:
                is_last = outcomes[-1].number == self.games - 1
                if is_last or time.monotonic() > saved_at + _SECONDS_BETWEEN_CLOCK_SAVES:
                    write_text(self.path / CLOCKS, json.dumps(list(map(asdict, self.clocks))))
                    saved_at = time.monotonic()
                self._append("".join(outcome.text for outcome in outcomes))
                match.tally.diagnose(diagnostics)
                for outcome in outcomes:
                    match.tally.count(outcome)
                runner.advance(len(outcomes))

    def _append(self, lines: str) -> None:
        with appending(self.path / TOURNAMENT_GAMES) as file:
            file.write(lines.encode())

    def publish(self, result: TournamentResult) -> None:
        """Write the result as JSON, as CSV and as a report."""
        from quintaquark.arena.report import page  # matplotlib is slow to import

        write_text(self.path / RESULTS, result.to_json())
        derived = {
            name: csv_text(row | {"conditions": result.conditions} for row in rows(result))
            for name, rows in SPREADSHEETS.items()
        }
        derived[REPORT] = page.report_page(result, self.matches, TOURNAMENT_GAMES)
        for name, text in derived.items():
            try:
                write_text(self.path / name, text)
            except FileInUseError as error:
                _log.warning("warning: %s", error)


def saved_config(out: PathLike | None) -> TournamentConfig | None:
    """The settings of the tournament that was begun in `out`, if one was."""
    if out is None or not (expanded(out) / CONFIG).exists():
        return None
    return read_json(expanded(out) / CONFIG, TournamentConfig, FORMAT, "choose another folder")


def _require_same(
    path: Path, saved: TournamentConfig, asked: TournamentConfig, entrants: Sequence[Entrant]
) -> None:
    ignored = {"version"}
    if all(map(Entrant.has_weights, entrants, saved.weights_hashes)):
        ignored.add("weights_hashes")
    for (key, found), (_, value) in zip(saved, asked, strict=True):
        # None is what an earlier release did not store. The saved games show the start too.
        if key in ignored or found in (None, value):
            continue
        if key == "source_hashes":
            raise UsageError(
                f"a player's code has changed since the tournament in {path} began: "
                "choose another folder"
            )
        raise UsageError(
            f"{path} holds another tournament ({key}: {found!r:.200}, not {value!r:.200}): "
            "repeat its settings to resume it, or choose another folder"
        )
