import pytest
from hypothesis import given

from quintaquark.baselines import load_player
from quintaquark.games import Quinta
from tests.reference import quinta as reference
from tests.reference.positions import examples, quinta_after, quinta_games, reference_data, state_of

SKILLS = ["novice", "advanced"]
POSITIONS = reference_data("quinta-tactics")


def explained(skill, game):
    tactic, candidates = load_player(skill, game).explain(game)
    return tactic, [divmod(point, game.size) for point in candidates]


@pytest.mark.parametrize("skill", SKILLS)
def test_all_the_reference_positions(skill):
    assert len(POSITIONS) == 383
    for position in POSITIONS:
        tactic, candidates = position[skill]
        game = quinta_after(position["moves"])
        assert explained(skill, game) == (tactic, list(map(tuple, candidates))), position["moves"]


def test_the_plain_reference_agrees_with_that_data():
    for case in POSITIONS[::8]:
        position = reference.Position()
        for point in case["moves"]:
            position.play(tuple(point))
        for skill in SKILLS:
            tactic, candidates = case[skill]
            assert reference.explain(position, skill) == (tactic, list(map(tuple, candidates)))


@examples(30)
@given(quinta_games(longest=70))
def test_crowded_boards_and_edges_match_the_reference(case):
    options, points = case
    game, position = Quinta(**options), reference.Position(**options)
    for row, col in points:
        skill = SKILLS[game.plies % 3 != 0]
        assert explained(skill, game) == reference.explain(position, skill)
        game.play(row * game.size + col)
        position.play((row, col))


@pytest.mark.parametrize("size", [7, 9, 19, 25])
@pytest.mark.parametrize("skill", SKILLS)
def test_its_own_games_match_the_reference(skill, size):
    """Random games are full of fours. These reach the quiet tactics, and check `act` too."""
    for seed in range(3):
        options = {"size": size, "tournament_rule": seed == 0}
        game, position = Quinta(**options), reference.Position(**options)
        player = load_player(skill, game, seed)
        while not game.over:
            tactic, candidates = reference.explain(position, skill)
            assert explained(skill, game) == (tactic, candidates)
            move = player.act(game)
            assert divmod(move, size) in (candidates if game.plies < 8 else candidates[:1])
            game.play(move)
            position.play(divmod(move, size))


def choices(spec, game):
    player = load_player(spec, game)
    return {player.act(game) for _ in range(100)}


@pytest.mark.parametrize("stones", [7, 8])
def test_the_choice_is_random_until_the_eighth_stone(stones):
    game = quinta_after([(9, 9), *((0, 2 * col) for col in range(stones - 1))])
    before = state_of(game)
    tactic, candidates = load_player("advanced").explain(game)
    assert (tactic, len(candidates)) == ("RANDOM", 8)
    assert choices("advanced", game) == set(candidates if stones < 8 else candidates[:1])
    assert choices("advanced,tie_break=random", game) == set(candidates)
    assert state_of(game) == before


def test_the_centre_stone_is_named_random():
    assert explained("advanced", Quinta()) == ("RANDOM", [(9, 9)])


def test_it_keeps_the_fault_of_extending_while_the_foe_has_a_split_four():
    white = [(9, 9), (9, 10), (9, 12), (18, 0)]
    black = [(3, 3), (3, 4), (3, 6), (3, 7)]
    game = quinta_after([point for pair in zip(white, black, strict=True) for point in pair])
    assert explained("advanced", game) == ("EXTEND SPLIT 3", [(9, 11)])
