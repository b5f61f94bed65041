"""The two-player batch."""

import pickle

import numpy as np
import pytest

from quintaquark.baselines import load_player
from quintaquark.games import Batch, Quark, Quinta, UsageError
from tests.reference.positions import quinta_after, state_of

SIZE = 6


def opened(encoding=None, seed=0):
    game = Quark(layout="skirmish", max_turns=6, at_limit="adjudicate") if encoding else Quinta(7)
    batch = Batch(game, SIZE, encoding=encoding)
    batch.reset(opening_plies=3, seed=seed)
    return batch


def states(batch):
    return [state_of(game) for game in batch]


@pytest.mark.parametrize("encoding", [None, "rotate", "face", "grid"])
def test_a_batch_plays_as_its_games_do_alone(encoding):
    batch = opened(encoding)
    games = [game.copy() for game in batch]
    player = load_player("novice", games[0])
    while not batch.over.all():
        observations, masks = batch.observe()
        moves, expected = player.act_batch(batch, np.arange(SIZE)), np.zeros(SIZE)
        for i, game in enumerate(games):
            row = {k: v[i] for k, v in observations.items()} if encoding else observations[i]
            np.testing.assert_equal((row, masks[i]), game.observe(game.mover, encoding))
            if not game.over:
                mover = game.mover
                game.play(moves[i])
                expected[i] = {None: 0, mover: 1, 1 - mover: -1}[game.winner]
        rewards, over = batch.step(batch.actions_for(moves))
        assert rewards.tolist() == expected.tolist()
        assert over.tolist() == [game.over for game in games]
    assert states(batch) == [state_of(game) for game in games]
    assert (batch.winners >= 0).any()


def test_the_sequential_form_changes_mover_after_the_last_piece():
    batch = Batch(Quark(layout="hunt"), 2, encoding="sequential")
    movers = []
    for _ in range(6):
        movers.append(batch.movers[0])
        batch.step([0, 1])
    assert movers == [0, 0, 0, 0, 1, 0]


def test_an_illegal_action_loses_that_game_alone():
    batch = Batch(Quinta(7), 2)
    rewards, over = batch.step([24, 0])
    assert (rewards.tolist(), over.tolist()) == ([0, -1], [False, True])
    assert (batch[1].ending, batch[1].winner) == ("illegal", 1)
    assert batch.step([0, 24])[0].tolist() == [0, 0]


@pytest.mark.parametrize("encoding", [None, "rotate"])
def test_games_are_copied_between_slots_with_their_history(encoding):
    batch = opened(encoding)
    before = states(batch)
    batch.copy_games([0, 1], [1, 0])
    batch.copy_games(2, [3, 4])
    batch[5] = batch[0]
    assert states(batch) == [before[slot] for slot in (1, 0, 2, 2, 2, 1)]
    batch[3].undo()
    assert state_of(batch[3]) == state_of(batch[2].at(batch[2].plies - 1))


@pytest.mark.parametrize("slots", [[4, 1, -1], slice(1, 4), np.arange(SIZE) % 2 == 0, []])
@pytest.mark.parametrize("encoding", [None, "rotate"])
def test_a_batch_is_written_into_slots_and_only_chosen_slots_step(encoding, slots):
    batch, other = opened(encoding), opened(encoding, seed=1)
    chosen, expected = np.arange(SIZE)[slots], states(batch)
    batch[slots] = other[slots]
    actions = other.observe()[1].reshape(SIZE, *other.encoding.action_shape, -1).argmax(-1)
    results = batch.step(actions[chosen], slots=slots)
    for own, whole in zip(results, other.step(actions), strict=True):
        assert np.array_equal(own, whole[chosen])
    for slot in chosen:
        expected[slot] = state_of(other[slot])
    assert states(batch) == expected


def test_a_step_of_no_slots_takes_an_empty_list():
    assert [len(result) for result in opened().step([], slots=[])] == [0, 0]


def test_games_from_a_batch_with_other_options_obey_those_of_their_new_one():
    batch, other = opened("rotate"), Batch(Quark(max_turns=100), 2)
    other.reset(opening_plies=2, seed=0)
    batch[[3, 0]] = other
    assert (batch[3].fingerprint, batch[0].max_turns) == (other[0].fingerprint, 6)
    batch[1:3] = other[1]
    assert {game.fingerprint for game in batch[:3]} == {other[1].fingerprint}


def test_openings_follow_the_seed_and_a_partial_reset_spares_the_rest():
    batch = opened()
    before = states(batch)
    assert before == states(opened()) != states(opened(seed=1))
    assert len({tuple(game.moves) for game in batch}) == SIZE
    batch.reset([1, 4])
    assert states(batch) == [state_of(Quinta(7)) if i in (1, 4) else before[i] for i in range(SIZE)]


def test_an_opening_stays_in_the_central_seven_by_seven():
    batch = Batch(Quinta(), 100)
    batch.reset(opening_plies=3, seed=0)
    used = np.any([game.board for game in batch], axis=0)
    assert used[6:13, 6:13].sum() == used.sum() == 49
    assert batch.plies.tolist() == [4] * 100


def test_a_pickled_batch_keeps_its_games():
    batch = opened("rotate")
    assert states(pickle.loads(pickle.dumps(batch))) == states(batch)


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        (lambda batch: batch.step([0]), r"shape \(6,\)"),
        (lambda batch: batch.step([49] * SIZE), "out of range"),
        (lambda batch: batch.copy_games(0, SIZE), "no such slots"),
        (lambda batch: batch.copy_games([0, 1], [2, 3, 4]), "2 games to 3 slots"),
        (lambda batch: batch.step([0], slots=[1, 2]), r"shape \(2,\)"),
        (lambda batch: batch.step([0, 1], slots=[1, -5]), "given twice"),
        (lambda batch: batch.step([0], slots=[True, False]), "no such slots"),
        (lambda batch: batch.step([0], slots=[0.5]), "no such slots"),
        (lambda batch: batch.__setitem__([0, 1], batch), "6 games to 2 slots"),
        (lambda batch: batch.__setitem__([0, 1], Batch(Quinta(9), 2)), "size 7"),
        (lambda batch: batch.__setitem__([0, 1], Batch(Quark(), 2)), "expected a Quinta"),
        (lambda batch: batch.reset(seed=[1, 2]), "6 seeds"),
        (lambda batch: batch.__setitem__(0, quinta_after([], 9)), "size 7"),
        (lambda batch: batch.__setitem__(0, Quark()), "expected a Quinta"),
    ],
)
def test_a_mistake_changes_nothing(mistake, reason):
    batch = opened()
    with pytest.raises(UsageError, match=reason):
        mistake(batch)
    assert states(batch) == states(opened())
