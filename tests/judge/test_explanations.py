"""Every explanation of lost games is true by the rules alone, and few have no cause to give.

With `-s`, the test at full size prints the shares of docs/results.md.
"""

import itertools
from collections import Counter
from pathlib import Path

import pytest

from quintaquark.arena import analyse, benchmark
from quintaquark.baselines.judge import KINDS, Judge
from quintaquark.games import Quark, Quinta
from quintaquark.games.analysis import EVENTS, blunders
from quintaquark.games.records import read_records
from tests.judge import replay

#: Agents from weak to strong, each with an opponent that beats it.
AGENTS = {
    "quinta": {
        "novice": "advanced",
        "advanced": "search-v0,nodes=500",
        "champion-v1,nodes=0": "champion-v1,nodes=250",
    },
    "quark": {
        "novice": "advanced",
        "advanced": "champion-v1",
        "ladder-v0,level=17": "champion-v1",
    },
}


def losses(start, agent, count, folder):
    file = folder / f"{len(list(folder.iterdir()))}.jsonl"
    benchmark(start, agent, AGENTS[start.name][agent], 2 * count, record=file, seed=30)
    lost = (record for record in read_records(file) if record.loser == agent)
    return list(itertools.islice(lost, count))


def checked_costs(result):
    """The value that the losers' mistakes lost, by kind. Those of the winners are checked too."""
    costs = Counter()
    for one in result:
        game = one.record.replay()
        found = blunders(game)
        for mistake in one.mistakes:
            replay.check(game, one.analysis, mistake)
            assert mistake.kind in KINDS[game.name]
            assert mistake.kind not in EVENTS[game.name] or (mistake.ply, mistake.kind) in found
            if mistake.side != game.winner:
                costs[mistake.kind] += mistake.loss
    return costs


@pytest.mark.parametrize("start", [Quinta(), Quark(max_turns=25)], ids=["quinta", "quark"])
def test_the_explanations_of_a_few_games_are_true(start, tmp_path):
    records = [one for agent in AGENTS[start.name] for one in losses(start, agent, 1, tmp_path)]
    judge = "champion,nodes=300" if start.name == "quinta" else "champion"
    assert len(checked_costs(analyse(records, judge))) >= 4


@pytest.mark.slow
@pytest.mark.parametrize("start", [Quinta(), Quark()], ids=["quinta", "quark"])
def test_the_explanations_of_a_hundred_games_are_true_and_few_are_positional(start, tmp_path):
    total = Counter()
    for agent in AGENTS[start.name]:
        result = analyse(losses(start, agent, 34, tmp_path))
        total += (costs := checked_costs(result))
        shares = {kind: f"{cost / costs.total():.0%}" for kind, cost in costs.most_common()}
        print(agent, sum(len(one.mistakes) for one in result), "explanations", shares)
        assert len(result) == 34 and costs["positional"] < 0.3 * costs.total()
    print(f"positional in all: {total['positional'] / total.total():.0%}")


@pytest.mark.parametrize(
    ("start", "spec"),
    [
        (Quinta(9), "search,nodes=200"),
        (Quinta(7, tournament_rule=True), "champion,nodes=0"),
        (Quark(layout="skirmish", max_turns=12, mover=1), "search,nodes=10"),
        (Quark(layout="skirmish", max_turns=12), "champion-v0"),
        (Quark(layout="skirmish", max_turns=12), "champion,plies=0"),
    ],
)
def test_even_a_shallow_judge_finds_true_mistakes_in_random_play(start, spec, tmp_path):
    file = tmp_path / "games.jsonl"
    benchmark(start, "random", "advanced", 2, record=file, openings="random")
    assert checked_costs(analyse(file, spec, lost_by="random")).total() > 0.1


@pytest.mark.parametrize("name", ["quinta", "quark"])
def test_the_check_finds_a_false_explanation(name, tmp_path):
    start = Quinta() if name == "quinta" else Quark(max_turns=15)
    (record,) = losses(start, "novice", 1, tmp_path)
    game, analysis = record.replay(), Judge("champion-v1", start).analyse(record)
    true = next(one for one in analysis.mistakes if one.kind != "positional")
    sides = game.side_names
    for false in (
        true._replace(loss=true.loss + 0.01),
        true._replace(refutation=(), line=true.line[:1]),
        true._replace(victims=((0, 0),)),
        true._replace(text=true.text.replace(sides[0], "?").replace(sides[1], sides[0])),
    ):
        with pytest.raises((AssertionError, AttributeError, ValueError)):
            replay.check(game, analysis, false)


def test_the_manual_gives_each_kind_and_event_the_definition_of_the_code():
    manual = (Path(__file__).parents[2] / "docs" / "review.md").read_text(encoding="utf-8")
    for definitions in [*KINDS.values(), *EVENTS.values()]:
        for term, meaning in definitions.items():
            assert f"`{term}` | {meaning} |" in manual
