"""Supervised learning of a teacher's moves, or of recorded ones."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.network_player import as_tensors
from quintaquark.envs.sb3 import Sb3Env
from quintaquark.games import Batch, UsageError
from quintaquark.games.encoding import Observation
from quintaquark.games.records import read_records
from quintaquark.train.policies import NetworkPolicy

#: Examples are shuffled in lessons of about this many, since those of one game are alike.
LESSON = 8192


class Demonstrations(NamedTuple):
    observations: Observation
    masks: Any
    actions: Any


def _apply(function: Callable[..., Any], *examples: Demonstrations) -> Demonstrations:
    """`function` of each array of the examples."""

    def across(parts: tuple[Any, ...]) -> Any:
        if isinstance(parts[0], dict):
            return {key: function(*(part[key] for part in parts)) for key in parts[0]}
        return function(*parts)

    return Demonstrations(*map(across, zip(*examples, strict=True)))


def _labelled(games: Batch, codes: Any) -> Demonstrations:
    actions = games.encode_actions(games.encoding.form, codes)
    return Demonstrations(
        *games.observe(), actions.reshape(len(games), *games.encoding.action_shape)
    )


def from_teacher(
    env: Sb3Env, teacher: Entrant, rng: np.random.Generator
) -> Iterator[Demonstrations]:
    """The teacher plays the environment."""
    every = fresh = np.arange(env.num_envs)
    env.reset()
    while True:
        seeds = rng.integers(2**62, size=env.num_envs)
        teacher.begin(fresh, seeds[fresh])
        replies = teacher.reply(env.games, every, seeds)
        for fault in replies.faults.values():
            raise UsageError(f"the teacher {teacher.name} failed: {fault}") from fault
        examples = _labelled(env.games, replies.codes)
        fresh = np.flatnonzero(env.step(examples.actions)[2])
        yield examples


def from_records(env: Sb3Env, path: str) -> Iterator[Demonstrations]:
    """Both sides' moves, through the file again and again."""
    while True:
        moves = 0
        for record in read_records(path):
            game = record.replay()
            if game.plies:
                positions = env.games.select(np.zeros(game.plies, np.int64))
                for ply in range(game.plies):
                    positions[ply] = game.at(ply)
                moves += game.plies
                yield _labelled(positions, game.logs[0, : game.plies].astype(np.int64))
        if not moves:
            raise UsageError(f"{path} holds no moves to imitate")


def minibatches(
    source: Iterator[Demonstrations], size: int, rng: np.random.Generator
) -> Iterator[Demonstrations]:
    while True:
        parts = [next(source)]
        while sum(len(part.masks) for part in parts) < max(LESSON, size):
            parts.append(next(source))
        lesson = _apply(lambda *arrays: np.concatenate(arrays), *parts)
        order = rng.permutation(len(lesson.masks))
        for rows in order[: len(order) // size * size].reshape(-1, size):
            yield _apply(operator.itemgetter(rows), lesson)


def imitate(policy: NetworkPolicy, examples: Demonstrations) -> dict[str, float]:
    """One step of gradient descent. Returns the loss and the accuracy, per real choice."""
    observations, masks, actions = (as_tensors(part, policy.device) for part in examples)
    distribution = policy.get_distribution(observations, masks)
    is_choice = masks.view(distribution.logits.shape).sum(2) > 1
    choices = is_choice.sum().clamp(min=1)
    loss = -distribution.log_prob(actions).sum() / choices
    policy.optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
    policy.optimizer.step()
    agreed = (distribution.mode() == actions.view(is_choice.shape)) & is_choice
    return {"imitation_loss": loss.item(), "imitation_accuracy": (agreed.sum() / choices).item()}
