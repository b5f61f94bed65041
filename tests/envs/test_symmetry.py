import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from quintaquark.baselines import load_player
from quintaquark.envs import (
    RandomSymmetry,
    inverse_symmetry,
    transform_action,
    transform_mask,
    transform_observation,
)
from quintaquark.games import Quinta, UsageError
from tests.envs.support import plain, rollout

PLANES = np.arange(8 * 4 * 7 * 7).reshape(8, 4, 7, 7)


@pytest.mark.parametrize("size", [7, 19])
@pytest.mark.parametrize("symmetry", range(8))
def test_a_transformed_game_is_a_game(symmetry, size):
    game, image = (Quinta(size, tournament_rule=True) for _ in range(2))
    player = load_player("advanced", seed=symmetry)
    while not game.over:
        move = player.act(game)
        game.play(move)
        image.play(transform_action(move, symmetry, size))
        observation, mask = game.observe()
        expected = transform_observation(observation, symmetry), transform_mask(mask, symmetry)
        assert plain(image.observe()) == plain(expected)
    assert (image.winner, image.ending) == (game.winner, game.ending)


def test_the_eight_are_numbered_as_documented_and_have_inverses():
    for k in range(8):
        image = transform_observation(PLANES, k)
        mirrored = PLANES[..., ::-1] if k >= 4 else PLANES
        assert np.array_equal(image, np.rot90(mirrored, k % 4, axes=(2, 3)))
        assert np.array_equal(transform_observation(image, inverse_symmetry(k)), PLANES)


def test_a_batch_takes_a_symmetry_for_each_item():
    each, masks, actions = np.arange(8), PLANES[:, 0].reshape(8, 49), np.arange(1, 9)
    for function, batch in [
        (transform_observation, PLANES),
        (transform_mask, masks),
        (lambda action, k: transform_action(action, k, 7), actions),
    ]:
        assert np.array_equal(function(batch, each), [*map(function, batch, each)])


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        (lambda: transform_action(-1, 0, 19), "0 to 360"),
        (lambda: transform_action(0, 8, 19), "0 to 7"),
        (lambda: transform_action(81, 0, 9), "0 to 80"),
        (lambda: transform_mask(np.ones(50), 0), "shape"),
        (lambda: transform_observation(np.ones((19, 19, 4)), 0), "square board"),
        (lambda: transform_observation(PLANES, [0, 1]), "one an item"),
        (lambda: RandomSymmetry(gymnasium.make("Quark-v0")), "Quinta"),
    ],
)
def test_mistakes_are_named(mistake, reason):
    with pytest.raises(UsageError, match=reason):
        mistake()


def test_the_wrapper_turns_observations_masks_and_actions_alike():
    env, drawn = RandomSymmetry(gymnasium.make("Quinta-v0", size=9, opening_plies=3)), set()
    for seed in range(40):
        _, info = env.reset(seed=seed)
        action, plies = np.flatnonzero(info["action_mask"])[1], env.unwrapped.game.plies
        observation, *_, info = env.step(action)
        game, k = env.unwrapped.game, info["symmetry"]
        assert transform_action(game.moves[plies], k, 9) == action
        assert np.array_equal(observation, transform_observation(game.observe()[0], k))
        assert np.array_equal(info["action_mask"], 1 - observation[:2].sum(axis=0).ravel())
        assert np.array_equal(info["action_mask"], env.action_masks())
        drawn.add(k)
    assert drawn == set(range(8))


@pytest.mark.filterwarnings("ignore:.*is different from the unwrapped version")
@pytest.mark.parametrize("symmetry", [None, 5])
def test_the_wrapper_is_seeded_and_rebuilt_from_its_spec(symmetry):
    env = RandomSymmetry(gymnasium.make("Quinta-v0"), symmetry)
    check_env(env, skip_render_check=True)
    first, second = (plain([e.reset(seed=0), rollout(e, 30)]) for e in (env, env.spec.make()))
    assert first == second
    assert symmetry in (None, env.symmetry)
