"""Behaviour cloning: supervised learning of a teacher's moves, or of recorded ones."""

import functools
import itertools
import math
import operator
from collections import deque
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.player import BatchPlayer
from quintaquark.baselines.spaces import map_arrays, observe
from quintaquark.baselines.specs import Spec
from quintaquark.common.errors import UsageError, whole_number
from quintaquark.envs import RandomSymmetry, transform_action, transform_mask
from quintaquark.envs.sb3 import Sb3Env
from quintaquark.games import Batch
from quintaquark.games.encoding import Observation
from quintaquark.games.records import read_records
from quintaquark.games.rules import Int64s
from quintaquark.train.policies import FactoredDistribution
from quintaquark.train.ppo.envs import games_of

#: Examples are shuffled about this many at a time, since those of one game are alike.
SHUFFLED = 8192
_MAX_GRAD_NORM, _VALUE_WEIGHT = 1.0, 0.5
#: `imitate` reports the means of its last so many minibatches.
_REPORTED_BATCHES = 20


class Demonstrations(NamedTuple):
    observations: Observation
    masks: Any
    actions: Any
    #: A Quinta teacher's whole policy, and its expected results, if it has them.
    policies: Any = None
    values: Any = None


def imitate(
    model: OnPolicyAlgorithm,
    teacher: Spec = "advanced",
    steps: int = 100_000,
    *,
    batch_size: int = 256,
    learning_rate: float = 1e-3,
    seed: int = 0,
) -> dict[str, float]:
    """Train a Stable-Baselines3 model to play as `teacher` does, as a start for `model.learn`.

    The teacher plays the model's own environment, so the model sees each position through its
    wrappers, and `VecNormalize` gathers its statistics. Only the policy is trained, not the value.

    Args:
        model: A MaskablePPO, PPO, A2C or TRPO model on one of our environments. Without
            random openings, as the `-v1` ids have, the teacher shows the same few games.
        teacher: A player spec or a player. Of a Quinta network with values, the model learns the
            whole policy, which teaches it far more than the moves alone.
        steps: How many of the teacher's moves to learn from, each once.
        batch_size: The moves in a step of gradient descent.
        learning_rate: Adam's. The model's own optimiser is left as it is.
        seed: For the teacher and the shuffling. The games follow the environment's own seed.

    Returns:
        `imitation_loss`, the cross-entropy, and `imitation_accuracy`, the share of the teacher's
        choices that the model agreed with, over the last 20 minibatches.
    """
    if not isinstance(model, OnPolicyAlgorithm) or isinstance(model, RecurrentPPO):
        raise UsageError(
            "imitate needs an actor-critic model without memory, such as MaskablePPO, PPO or A2C, "
            f"not {type(model).__name__}"
        )
    if (env := model.get_env()) is None:
        raise UsageError("the model has no environment for the teacher to play: call set_env")
    if not isinstance(learning_rate, int | float) or not 0 < learning_rate < math.inf:
        raise UsageError(f"learning_rate must be a number above 0, not {learning_rate!r}")
    updates = math.ceil(whole_number("steps", steps, 1) / whole_number("batch_size", batch_size, 1))
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    optimizer = torch.optim.Adam(model.policy.parameters(), learning_rate)
    batches = itertools.islice(
        minibatches(from_teacher(env, teacher, rng), batch_size, rng), updates
    )
    masked = isinstance(model, MaskablePPO)
    last = deque((fit(model.policy, optimizer, one, masked) for one in batches), _REPORTED_BATCHES)
    # As `learn` leaves them: a player reads from these which wrappers a zip was trained behind.
    model._last_obs, model._last_episode_starts = env.reset(), np.ones(env.num_envs, bool)  # type: ignore[assignment]
    if normalizer := model.get_vec_normalize_env():
        model._last_original_obs = normalizer.get_original_obs()
    model.policy.set_training_mode(False)
    return {name: fmean(metrics[name] for metrics in last) for name in last[0]}


def fit(
    policy: Any,
    optimizer: torch.optim.Optimizer,
    examples: Demonstrations,
    masked: bool = True,
    with_values: bool = False,
) -> dict[str, float]:
    """One step of gradient descent. Returns the loss and the accuracy.

    Both are per choice, and a dead piece's slot or an empty square in Quark has none to make.
    `with_values` also fits the teacher's values, and needs a `NetworkPolicy`.
    """
    on_device = functools.partial(torch.as_tensor, device=policy.device)
    observations, masks, actions, policies, targets = _apply(on_device, examples)
    policy.set_training_mode(True)
    value_loss = 0.0
    if with_values and targets is not None:
        logits, values = policy.logits_and_values(observations)
        distribution = FactoredDistribution(logits, masks)
        value_loss = _VALUE_WEIGHT * (values[:, 0] - targets).square().mean()
    else:
        distribution = policy.get_distribution(observations, *[masks] * masked)
    is_choice = masks.view(len(actions), actions[0].numel(), -1).sum(2) > 1
    choices = is_choice.sum().clamp(min=1)
    if policies is None:
        loss = -distribution.log_prob(actions).sum() / choices
    else:
        loss = -(policies * distribution.distribution.logits).sum() / choices
    optimizer.zero_grad()
    (loss + value_loss).backward()
    torch.nn.utils.clip_grad_norm_(policy.parameters(), _MAX_GRAD_NORM)
    optimizer.step()
    agreed = (distribution.mode().view_as(is_choice) == actions.view_as(is_choice)) & is_choice
    return {"imitation_loss": loss.item(), "imitation_accuracy": (agreed.sum() / choices).item()}


def from_teacher(env: VecEnv, spec: Spec, rng: np.random.Generator) -> Iterator[Demonstrations]:
    """The teacher plays the environment, through whatever wrappers it has."""
    observations, games = env.reset(), games_of(env)
    teacher, turned = Entrant(spec, games[0]), any(env.env_is_wrapped(RandomSymmetry))
    # In Quark's sequential form a move takes many steps, and only the first asks the teacher.
    asked = fresh = np.arange(env.num_envs)
    codes = np.zeros(env.num_envs, np.int64)
    while True:
        seeds = rng.integers(2**62, size=env.num_envs)
        teacher.begin(fresh, seeds[fresh])
        if len(asked):
            codes[asked], policies, values = _ask(teacher, games, asked, seeds[asked])
        masks, actions = games.observe()[1], _actions(games, codes)
        if turned:
            symmetries, size = env.get_attr("symmetry"), len(games[0].board)
            masks = transform_mask(masks, symmetries)
            actions = transform_action(actions, symmetries, size)
            policies = None if policies is None else transform_mask(policies, symmetries)
        # Some wrappers reuse their arrays.
        examples = _apply(np.copy, Demonstrations(observations, masks, actions, policies, values))
        plies = games.plies
        observations, _, dones, _ = env.step(actions)
        games = games_of(env)
        moved = ~dones & (games.plies > plies)
        if (games.logs[moved, plies[moved]] != codes[moved]).any():
            raise UsageError(
                "a wrapper changes the actions, so the teacher's moves are not the ones played: "
                "imitate on an environment without it"
            )
        asked, fresh = np.flatnonzero(dones | moved), np.flatnonzero(dones)
        yield examples


def from_records(
    env: Sb3Env, path: str, with_mask: bool = False, flat: bool = False
) -> Iterator[Demonstrations]:
    """Both sides' own moves, through the file again and again. Dealt ones are left out."""
    bounds, ours = getattr(env.observation_space, "spaces", {}), env.games[0]
    while True:
        moves = 0
        for number, record in enumerate(read_records(path), 1):
            game = record.replay()
            if (game.name, game.board.shape) != (ours.name, ours.board.shape):
                raise UsageError(
                    f"{path}, game {number}: it is {game.name} of size {len(game.board)}, and the "
                    f"run plays {ours.name} of size {len(ours.board)}"
                )
            if not (plies := range(record.opening_plies, game.plies)):
                continue
            positions = Batch(game.at(0), len(plies), encoding=env.games.encoding.name)
            for slot, ply in enumerate(plies):
                positions[slot] = game.at(ply)
            observations, masks = observe(positions, with_mask, flat)
            if "turns_left" in bounds:  # the recorded game may have had a later turn limit
                observations["turns_left"] = observations["turns_left"].clip(
                    max=bounds["turns_left"].high
                )
            moves += len(plies)
            codes = game.codes[plies].astype(np.int64)
            yield Demonstrations(observations, masks, _actions(positions, codes))
        if not moves:
            raise UsageError(f"{path} holds no moves to imitate")


def minibatches(
    source: Iterator[Demonstrations], size: int, rng: np.random.Generator
) -> Iterator[Demonstrations]:
    while True:
        parts, count = [], 0
        while count < max(SHUFFLED, size):
            parts.append(next(source))
            count += len(parts[-1].masks)
        examples = _apply(lambda *arrays: np.concatenate(arrays), *parts)
        for rows in rng.permutation(count)[: count // size * size].reshape(-1, size):
            yield _apply(operator.itemgetter(rows), examples)


def _ask(teacher: Entrant, games: Batch, slots: Int64s, seeds: Int64s) -> tuple[Int64s, Any, Any]:
    """The teacher's moves, and the `policies` and `values` of a Quinta network or search."""
    positions = games.select(slots)
    full = positions[0].name == "quinta" and isinstance(teacher.player, BatchPlayer)
    full &= teacher.value_scale is not None
    replies = teacher.reply(games, slots, seeds, full)
    for fault in replies.faults.values():
        raise UsageError(f"the teacher {teacher.name} failed: {fault}") from fault
    # As the log will have them, without facings for dead pieces.
    codes = positions.move_codes(positions.moves_from_codes(replies.codes))
    if not full:
        return codes, None, None
    # A search may choose some moves, or all, without a policy.
    policies = np.eye(positions.encoding.choices, dtype=np.float32)[codes]
    if replies.policy is not None:
        policies = np.where(replies.policy.any(1, keepdims=True), replies.policy, policies)
    values = replies.values.astype(np.float32)
    return codes, policies, values if teacher.value_scale == "outcome" else None


def _actions(games: Batch, codes: Int64s) -> Int64s:
    actions = games.encode_actions(games.encoding.id, codes)
    return actions.reshape(len(games), *games.encoding.action_shape)


def _apply(function: Callable[..., Any], *examples: Demonstrations) -> Demonstrations:
    """`function` of each array of the examples."""
    fields = zip(*examples, strict=True)
    return Demonstrations(
        *(None if one[0] is None else map_arrays(function, *one) for one in fields)
    )
