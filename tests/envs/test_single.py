"""The arguments and the errors of the single environments."""

import collections
import inspect

import gymnasium
import numpy as np
import pytest

from quintaquark.baselines import load_player
from quintaquark.envs import QuintaEnv, RandomSymmetry, make_aec_env, make_sb3_env
from quintaquark.games import Batch, Quark, Quinta, UsageError
from tests.envs.support import SHORT, Drifter, every_id, finish, plain, rollout
from tests.reference.positions import quinta_after, state_of


def make(id="Quinta-v0", seed=0, **options):
    env = gymnasium.make(id, **options).unwrapped
    env.reset(seed=seed)
    return env


@pytest.mark.parametrize(("seat", "side", "plies"), [("first", 0, 2), ("second", 1, 1)])
def test_the_centre_stone_is_played_for_either_side(seat, side, plies):
    env = make(seat=seat)
    assert (env.side, env.game.mover, env.game.plies, env.game.moves[0]) == (side, side, plies, 180)


@every_id
def test_a_random_seat_and_opening_vary(id):
    env, sides, starts = make(id, opening_plies=4), [], set()
    for _ in range(200):
        env.reset()
        sides.append(env.side)
        starts.add(env.game.board.tobytes())
        assert env.game.mover == env.side
    assert np.mean(sides) == pytest.approx(0.5, abs=0.1)
    assert len(starts) > 195


def test_the_opponent_is_the_classic_ai_and_its_tactic_is_named():
    env, classic, named = make(opening_plies=8), load_player("advanced"), set()
    while not env.game.over:
        info = env.step(classic.act(env.game))[4]
        if env.game.mover == env.side:
            tactic, candidates = classic.explain(env.game.at(env.game.plies - 1))
            assert (info["tactic"], env.game.moves[-1]) == (tactic, candidates[0])
            named.add(tactic)
    assert len(named) > 2


@pytest.mark.parametrize("seat", ["first", "second"])
@pytest.mark.parametrize(("id", "whole"), [("Quinta-v0", 5), ("Quark-v0", 120)])
def test_material_adds_each_steps_net_captures(id, whole, seat):
    extra = {"actions": "face", "max_turns": 30} if id == "Quark-v0" else {}
    env = make(id, seat=seat, reward="material", opponent="novice", opening_plies=6, **extra)
    player, captures = load_player("advanced", env.game), []
    while len(captures) < 60:
        before, games = np.array(env.game.captures), Batch(env.game, 1, encoding=env.encoding)
        _, reward, *flags, _ = env.step(games.actions_for([player.act(env.game)])[0])
        gained = np.array(env.game.captures) - before
        captures.append(gained[env.side] - gained[1 - env.side])
        outcome = {None: 0, env.side: 1, 1 - env.side: -1}[env.game.winner]
        assert reward == pytest.approx(outcome + captures[-1] / whole)
        if any(flags):
            env.reset()
    assert any(captures)


@pytest.mark.parametrize(
    ("at_limit", "result"), [("truncate", (0, False, True)), ("adjudicate", (1, True, False))]
)
def test_the_turn_limit(at_limit, result):
    env = make("Quark-v0", layout="hunt", seat="first", max_turns=2, at_limit=at_limit)
    steps = finish(env, lambda: np.zeros(32, int))
    assert [step[0]["turns_left"].tolist() for step in steps] == [[1], [0]]
    assert (steps[-1][1:4], steps[-1][4]["ending"]) == (result, "limit")


@pytest.mark.parametrize(("seat", "score"), [("first", 1), ("second", 0)])
def test_a_game_that_is_cut_off_is_scored_by_strength(seat, score):
    env = make("Quark-v0", layout="hunt", seat=seat, max_turns=1)
    _, reward, _, truncated, info = env.step(np.zeros(32, int))
    assert env.game.strengths[0] > env.game.strengths[1]
    assert (reward, truncated, info["score"]) == (0, True, score)
    assert make("Quark-v0", seat=seat, max_turns=1).step(np.zeros(32, int))[4]["score"] == 0.5


@pytest.mark.parametrize("seat", ["first", "second"])
def test_the_views_of_quark_are_one_game(seat):
    rotate, face, grid, sequential = envs = [
        make(id, seat=seat, max_turns=25, reward="material", **options)
        for id, options in [
            ("Quark-v0", {}),
            ("Quark-v0", {"actions": "face"}),
            ("QuarkGrid-v0", {}),
            ("QuarkSequential-v0", {}),
        ]
    ]
    rng = np.random.default_rng(0)
    while not face.game.over:
        strength, row, col, facing = face.game.observe()[0]["pieces"].T.astype(int)
        living, facings = strength > 0, rng.integers(4, size=32)
        squares = rng.integers(4, size=256)
        squares[(16 * row + col)[living]] = facings[living]
        results = [rotate.step((facings - facing) % 4), face.step(facings), grid.step(squares)]
        *partial, last = (sequential.step(choice) for choice in facings[living])
        assert len({str(env.game) for env in envs}) == 1
        assert len({result[1:4] for result in [*results, last]}) == 1
        assert all(result[1:4] == (0, False, False) for result in partial)
    assert any(face.game.captures)


def test_the_sequential_form_shows_which_piece_turns():
    env = make("QuarkSequential-v0", layout="hunt", seat="first")
    observation = env.step(3)[0]
    assert observation["pieces"][:5, 3:].tolist() == [[3, 1], [0, 2], [0, 0], [0, 0], [0, 0]]
    assert observation["planes"][4, 12, [3, 6, 9]].tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("id", "places"), [("Quark-v0", [0, 1, 2, 3]), ("QuarkGrid-v0", [195, 198, 201, 204])]
)
def test_a_dead_slot_or_an_empty_square_has_one_action(id, places):
    choices = make(id, layout="hunt", seat="first").action_masks().reshape(-1, 4).sum(axis=1)
    assert np.flatnonzero(choices == 4).tolist() == places
    assert set(choices) == {1, 4}


def test_an_illegal_action_loses():
    _, reward, terminated, truncated, info = make().step(180)
    assert (reward, terminated, truncated, info["ending"]) == (-1, True, False, "illegal")


@pytest.mark.parametrize(
    ("id", "action", "reason"),
    [
        ("Quinta-v0", 180, "occupied"),
        ("Quinta-v0", 361, "out of range"),
        ("Quinta-v0", np.int64(-1), "out of range"),
        ("Quinta-v0", 1.0, "integers"),
        ("Quinta-v0", None, "integers"),
        ("Quark-v0", [0] * 31, r"shape \(32,\)"),
        ("Quark-v0", [4] * 32, "out of range"),
        ("QuarkGrid-v0", np.zeros((16, 16), int), r"shape \(256,\)"),
        ("QuarkSequential-v0", 4, "out of range"),
    ],
)
def test_a_refused_action_changes_nothing(id, action, reason):
    env = make(id, illegal="raise")
    with pytest.raises(ValueError, match=reason):
        env.step(action)
    assert plain(rollout(env, 40)) == plain(rollout(make(id), 40))


@pytest.mark.parametrize("action", [np.int32(7), np.uint8(7), np.array(7)])
def test_numpy_integers_are_actions(action):
    assert plain(make().step(action)) == plain(make().step(7))


@every_id
def test_a_step_needs_an_episode(id):
    env = gymnasium.make(id, **SHORT[id]).unwrapped
    action = np.zeros(env.action_space.shape, int)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(action)
    env.reset(seed=0)
    finish(env, lambda: action)
    with pytest.raises(gymnasium.error.ResetNeeded, match="call reset"):
        env.step(action)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"seat": 0}, "seat"),
        ({"reward": "dense"}, "reward"),
        ({"illegal": "ignore"}, "illegal"),
        ({"actions": "face"}, "actions"),
        ({"openings": "odd"}, "'even'"),
        ({"openings": "even", "size": 7}, "not 7"),
        ({"openings": "even", "size": 9, "opening_plies": 2}, "leave opening_plies out"),
        ({"mask": True}, "mask"),
        ({"info": "numbers"}, "info"),
        ({"opening_plies": -1}, "opening_plies"),
        ({"opening_plies": 370}, "fewer opening_plies"),
        ({"oponent": "novice"}, "argument 'oponent'.* opponent and seat.* size"),
        ({"opponent": "expert"}, "unknown player"),
        ({"opponent": []}, "above 0"),
        ({"opponent": {"novice": -1}}, "weights"),
        ({"opponent": load_player("novice", "quark")}, "plays quark"),
    ],
)
def test_a_bad_argument_is_named(options, reason):
    with pytest.raises(UsageError, match=reason):
        make(**options)


POSITION = [(9, 9), (8, 8), (7, 9)]


@pytest.mark.parametrize(
    ("seat", "side", "plies"), [("random", 1, 3), ("second", 1, 3), ("first", 0, 4)]
)
def test_reset_starts_from_a_copy_of_any_position(seat, side, plies):
    env, game = make(seat=seat, opening_plies=6), quinta_after(POSITION)
    env.reset(options={"game": game})
    assert (env.side, env.game.plies, env.game.moves[:3]) == (side, plies, game.moves)
    env.step(0)
    assert game.plies == 3
    env.reset()
    assert env.game.plies >= 7


def test_a_position_keeps_the_tighter_turn_limit():
    env = make("Quark-v0", max_turns=50)
    for given, left in [(10, 10), (200, 50)]:
        observation, _ = env.reset(options={"game": Quark(layout="hunt", max_turns=given)})
        assert observation["turns_left"] == left
        assert observation in env.observation_space


def test_a_bad_position_changes_nothing():
    env, finished = make(), Quinta()
    finished.forfeit()
    for game, reason in [
        (Quinta(9), "size"),
        (Quark(), "Quinta"),
        (finished, "over"),
        ("K10", "Quinta"),
    ]:
        with pytest.raises(UsageError, match=reason):
            env.reset(seed=9, options={"game": game})
    assert plain(rollout(env, 20)) == plain(rollout(make(), 20))


@pytest.mark.parametrize(
    "pool",
    [
        {"novice": 3, "random": 1, "advanced": 0},
        [("novice", 1.5), ("random", 0.5)],
        ["novice"] * 3 + ["random"],
    ],
)
def test_a_pool_is_drawn_from_by_weight(pool):
    env, met = make(opponent=pool), collections.Counter()
    for _ in range(1000):
        met[env.step(180)[4]["opponent"]] += 1
        env.reset()
    assert set(met) == {"novice", "random"}
    assert met["novice"] == pytest.approx(750, abs=45)


def test_set_opponent_takes_effect_at_its_next_move_unless_it_is_refused():
    env = make(opponent="random")
    with pytest.raises(UsageError, match="unknown player"):
        env.set_opponent(["novice", "expert"])
    assert env.step(0)[4]["tactic"] is None
    env.set_opponent("advanced")
    assert env.step(1)[4]["tactic"] is not None


class Cheat(Drifter):
    def act(self, game):
        game.undo()
        return 180


def test_an_opponents_illegal_move_is_an_error_and_not_a_win():
    env = make(seat="second")
    env.set_opponent(Cheat())
    with pytest.raises(UsageError, match=r"Cheat failed: .*occupied"):
        env.step(0)
    assert state_of(env.game) == state_of(quinta_after([(9, 9), (0, 0)]))
    env.set_opponent("novice")
    assert env.reset()[1]["action_mask"].sum() == 360


def test_an_unknown_argument_is_also_pythons_own_error():
    """TorchRL tries `frameskip`, and goes on without it only after these words."""
    for maker in (gymnasium.make, gymnasium.make_vec, make_sb3_env, make_aec_env):
        with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'") as error:
            maker("Quark-v0", frameskip=1)
        assert isinstance(error.value, UsageError)


def test_np_random_seed_replays_unseeded_episodes():
    env, other = (RandomSymmetry(gymnasium.make("Quinta-v0", opening_plies=4)) for _ in range(2))
    assert env.np_random_seed != other.np_random_seed
    env.unwrapped.set_opponent("advanced")
    first = [env.reset(), *rollout(env, 20)]
    assert plain([other.reset(seed=env.np_random_seed), *rollout(other, 20)]) == plain(first)


def test_an_assigned_generator_fixes_the_episodes():
    def run(seed):
        env = gymnasium.make("Quinta-v0", opening_plies=4)
        env.np_random = np.random.default_rng(seed)
        return plain([env.reset(), *rollout(env, 20)])

    assert run(1) == run(1) != run(2)


@pytest.mark.parametrize("id", ["Quinta-v0", "Quark-v0"])
def test_numeric_infos_say_what_the_text_says(id):
    pool = ["random", "novice", "advanced"]
    text, numeric = (
        make(id, opponent=pool, info=info, **SHORT[id]) for info in ("text", "numeric")
    )
    met = set()
    for words, numbers in zip(rollout(text, 100), rollout(numeric, 100), strict=True):
        words, numbers = words[-1], numbers[-1]
        assert list(numbers) == ["action_mask", "tactic", "ending", "opponent", "score"]
        assert numeric.metadata["tactics"][numbers["tactic"]] == words["tactic"]
        assert numeric.metadata["endings"][numbers["ending"]] == words.get("ending")
        assert numbers["score"] == words.get("score", 0)
        if numbers["ending"]:
            assert pool[numbers["opponent"]] == words["opponent"]
            met.add(words["opponent"])
    assert met == set(pool)


def test_a_subclass_keeps_its_own_signature():
    class Small(QuintaEnv):
        def __init__(self, level=0):
            super().__init__(size=7)

    assert list(inspect.signature(Small).parameters) == ["level"]
    assert Small().action_space.n == 49
