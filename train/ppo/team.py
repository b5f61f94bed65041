"""Credit for each of Quark's pieces: its own reward, value, advantage and clipped ratio.

The three classes here let Stable-Baselines3's own update treat each living piece as a sample. Their
arrays have a column for each slot, and a last one for the whole team. That one takes no action: it
only trains the value of a network that gives one for the whole position.
"""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableDictRolloutBuffer
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from torch import Tensor, nn
from torch.nn import functional

from quintaquark.baselines.layers import Float32s
from quintaquark.baselines.layers_torch import Network
from quintaquark.baselines.networks import OwnNetwork, build_network
from quintaquark.baselines.plain import QuarkWindow
from quintaquark.baselines.quark.networks.torch_modules import PieceNetwork
from quintaquark.common.jit import entry
from quintaquark.common.jit.intrinsics import scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.envs.sb3 import Sb3Env
from quintaquark.games.quark.encoding import COL, ROW, STRENGTH
from quintaquark.games.quark.rules import SIZE, SLOTS, SQUARES, QuarkState, facing_in
from quintaquark.games.quark.team import add_captures
from quintaquark.games.rules import Int8s, Int64s
from quintaquark.train.policies import FactoredDistribution, NetworkPolicy
from quintaquark.train.ppo.algorithm import OTHER_SIDE
from quintaquark.train.settings import TeamSettings

#: Makes the strongest piece of a full army worth 1.
_SCALE = 15
_TEAM = SLOTS


@entry
def _share_captures(states: Structs[QuarkState], moves: Int64s, captures: Any) -> None:
    facings = scratch(SLOTS, np.int64)
    for game in range(len(states)):
        for slot in range(SLOTS):
            facings[slot] = facing_in(moves[game], slot)
        add_captures(states[game], facings, captures[game])


class PieceRewards(VecEnvWrapper):
    """Gives rewards of shape `(envs, 2, SLOTS + 1)`: for the side that acted, and for the other.

    Where a game ends with both sides alive, nobody knows what would have become of the pieces.
    Their rewards are then NaN, and `PieceBuffer` learns nothing from that step.
    """

    def __init__(self, env: VecEnv, settings: TeamSettings) -> None:
        super().__init__(env)
        assert isinstance(env.unwrapped, Sb3Env)
        self._env, self._settings = env.unwrapped, settings

    def reset(self) -> Any:
        return self.venv.reset()

    def step_async(self, actions: Any) -> None:
        games = self._env.games
        moves = games.decode_actions(games.encoding.id, games.encoding.rows(actions, len(games)))[1]
        self._captures = np.zeros((len(games), SLOTS))
        _share_captures(games.states, moves, self._captures)
        self._sides = np.stack([games.movers, 1 - games.movers], 1)
        self._before = self._strengths()
        self.venv.step_async(actions)

    def _strengths(self) -> Any:
        """Each piece's share of its side's strength at the start, the acting side's first."""
        states, rows = self._env.games.states, np.arange(self.num_envs)[:, None]
        return (states["strength"] / states["start_total"][..., None])[rows, self._sides]

    def step_wait(self) -> Any:
        step: Any = self.venv.step_wait()
        observation, reward, dones, infos = step
        own, team = self._strengths() - self._before, np.stack([reward, -reward], 1)
        for slot in np.flatnonzero(dones):
            info = infos[slot]
            if info.get("ending") == "elimination":
                own[slot] = -self._before[slot] * [[1 - info["score"]], [info["score"]]]
            else:
                own[slot] = np.nan
            if info["TimeLimit.truncated"]:
                team[slot], info["TimeLimit.truncated"] = np.nan, False
        own[:, 0] += self._settings.capture_weight * self._captures
        if weight := self._settings.shared_weight:
            own += weight * team[..., None] * (self._before > 0)
        return observation, np.dstack([_SCALE * own, team]), dones, infos


class _PieceCritic(nn.Module):
    """Values for the pieces of a network that has none, from the features of our own network."""

    def __init__(self) -> None:
        super().__init__()
        self.features = PieceNetwork(actions="face")
        self.head = _value_head(self.features)

    def forward(self, obs: Any) -> Tensor:
        values: Tensor = self.head(self.features.by_piece(obs)[1])
        return values


def _value_head(network: Network) -> nn.Linear:
    """It starts at 0, so that the first advantages do not undo what imitation has taught."""
    head = nn.Linear(network.width, 1)
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    return head


class PiecePolicy(NetworkPolicy):
    """A dead piece's value is 0, so its own episode ends with its capture."""

    def _build_networks(self, **options: Any) -> tuple[Network, nn.Module | None]:
        network = build_network(options["model_config"])
        if isinstance(network, PieceNetwork):
            return network, _value_head(network)
        if isinstance(network, OwnNetwork) and network.value_shape == self.action_space.shape:
            return network, None
        if "views" in self.observation_space.keys():  # type: ignore[attr-defined]  # noqa: SIM118
            return network, QuarkWindow(self.observation_space, self.action_space)
        return network, _PieceCritic()

    def _places(self, obs: Any) -> tuple[Tensor, Tensor]:
        """For each living piece, its game and where its number stands in that game's action."""
        games, slots = obs["pieces"][..., STRENGTH].nonzero(as_tuple=True)
        if self.action_space.shape != (SQUARES,):
            return games, slots
        pieces = obs["pieces"][games, slots].long()
        return games, SIZE * pieces[:, ROW] + pieces[:, COL]

    def _evaluate(self, obs: Any, places: Any) -> tuple[FactoredDistribution, Tensor, Tensor]:
        """The living pieces' choices and values, and the teams' values."""
        network, critic = self.network, self.critic
        if critic is None:
            logits, values = network.by_factor(obs)  # type: ignore[operator]
            values, team = values[places], None
        elif isinstance(network, PieceNetwork):
            (logits, team, _), features = network.by_piece(obs)
            values = critic(features)[:, 0]
        else:
            logits, team, _ = network(obs)
            floats = {name: part.float() for name, part in obs.items()}
            values = critic(floats)[1][places] if "views" in obs else critic(obs)[:, 0]
        team = values.new_zeros(len(logits)) if team is None else team
        return FactoredDistribution(logits[places][None], None, self.generator), values, team

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        places = self._places(obs)
        distribution, values, team = self._evaluate(obs, places)
        chosen = distribution.get_actions(deterministic)
        actions = chosen.new_zeros(len(team), *self.action_space.shape or ())
        actions[places] = chosen[0]
        log_probs = _by_slot(obs, distribution.log_probs(chosen)[0], 0 * team)
        return actions, _by_slot(obs, values, team), log_probs

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each result has the living pieces first, and then the teams, as `PieceBuffer` does."""
        places = self._places(obs)
        distribution, values, team = self._evaluate(obs, places)
        log_probs, entropies = (
            functional.pad(by_piece[0], (0, len(team)))
            for by_piece in (
                distribution.log_probs(actions[places][None]),
                distribution.entropies().clamp(max=self.max_entropy),
            )
        )
        return torch.cat([values, team]), log_probs, entropies

    def predict_values(self, obs: Any) -> Tensor:
        return _by_slot(obs, *self._evaluate(obs, self._places(obs))[1:])


def _by_slot(obs: Any, pieces: Tensor, teams: Tensor) -> Tensor:
    alive = obs["pieces"][..., STRENGTH] > 0
    return torch.cat(
        [pieces.new_zeros(alive.shape).masked_scatter(alive, pieces), teams[:, None]], 1
    )


@entry
def _add_neighbours(pieces: Int8s, own: Float32s, weights: Float32s, mixed: Float32s) -> None:
    """`weights` are by the distance between two pieces. A dead piece's advantage is 0."""
    for game in range(len(pieces)):
        for slot in range(SLOTS):
            row, col, summed = pieces[game, slot, ROW], pieces[game, slot, COL], np.float32(0)
            for other in range(SLOTS):
                steps = abs(pieces[game, other, ROW] - row) + abs(pieces[game, other, COL] - col)
                summed += weights[np.uint64(steps)] * own[game, other]
            mixed[game, slot] = summed


class PieceBuffer(MaskableDictRolloutBuffer):
    """Follows each side's pieces from one of their turns to the next, and samples the living."""

    def __init__(self, *args: Any, neighbour_weights: list[float], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._weights = np.zeros(2 * SIZE, np.float32)
        self._weights[: 1 + len(neighbour_weights)] = [1, *neighbour_weights]

    def reset(self) -> None:
        super().reset()
        steps = self.buffer_size, self.n_envs
        self.rewards = np.zeros((*steps, 2, SLOTS + 1), np.float32)
        self.values, self.log_probs = np.zeros((2, steps[0], steps[1] * (SLOTS + 1)), np.float32)

    def add(self, *step: Any, action_masks: Any = None) -> None:  # type: ignore[override]
        super().add(*step[:-1], step[-1].flatten(), action_masks=action_masks)

    def compute_returns_and_advantage(self, last_values: Tensor, dones: Any) -> None:
        shape = self.buffer_size, self.n_envs, SLOTS + 1
        self.values, self.log_probs = self.values.reshape(shape), self.log_probs.reshape(shape)
        own = np.zeros(shape, np.float32)
        # What is still to come for the side to move, and for the other, whose value is not known.
        future = self.gamma * np.stack([last_values.numpy(force=True), own[0] + np.nan], 1)
        for step, start in reversed(list(enumerate([*self.episode_starts[1:], dones]))):
            future[start == OTHER_SIDE] = future[start == OTHER_SIDE, ::-1]
            future[start == 1] = 0
            future += self.rewards[step]
            own[step] = np.nan_to_num(future[:, 0] - self.values[step])
            future[:, 0] = self.gamma * (self.values[step] + self.gae_lambda * own[step])
        self.returns, self.advantages = self.values + own, np.zeros_like(own)
        pieces, by_game = self.observations["pieces"], (-1, SLOTS + 1)
        pieces = pieces.reshape(-1, *pieces.shape[2:])
        _add_neighbours(
            pieces, own.reshape(by_game), self._weights, self.advantages.reshape(by_game)
        )

    def _get_samples(self, batch_inds: Any, env: Any = None) -> Any:
        samples = super()._get_samples(batch_inds, env)
        alive = samples.observations["pieces"][..., STRENGTH] > 0

        def in_order(name: str) -> Any:
            by_slot = getattr(samples, name).view(-1, SLOTS + 1)
            return torch.cat([by_slot[:, :_TEAM][alive], by_slot[:, _TEAM]])

        names = "old_values", "old_log_prob", "advantages", "returns"
        return samples._replace(**{name: in_order(name) for name in names})
