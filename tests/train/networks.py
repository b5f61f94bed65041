"""Networks as users write them, for `network.kind = "tests.train.networks:Class"`."""

import torch
from gymnasium import spaces
from torch import nn

HERE = __name__


class Mlp(nn.Module):
    """For any id. It has dropout, batch norm, a lazy layer and a buffer of integers."""

    def __init__(self, observation_space, action_space, hidden=(16,)):
        super().__init__()
        self.shape = (*action_space.shape, -1)
        choices = spaces.flatdim(action_space)
        self.body = nn.Sequential(nn.LazyLinear(hidden[0]), nn.BatchNorm1d(hidden[0]), nn.Dropout())
        self.logits, self.value = nn.Linear(hidden[0], choices), nn.Linear(hidden[0], 1)

    def forward(self, observations):
        parts = observations.values() if isinstance(observations, dict) else [observations]
        assert all(part.dtype == torch.float32 for part in parts)
        parts = [observations[key] for key in sorted(observations)] if len(parts) > 1 else parts
        features = self.body(torch.cat([part.flatten(1) for part in parts], 1)).relu()
        return self.logits(features).view(len(features), *self.shape), self.value(features)[:, 0]


class Masking(Mlp):
    """It masks by itself, and gives logits alone."""

    def forward(self, observations):
        logits = super().forward(observations)[0]
        return logits.masked_fill(observations["action_mask"] == 0, -torch.inf)


class Broken(Mlp):
    def __init__(self, observation_space, action_space, how):
        super().__init__(observation_space, action_space)
        self.how = how

    def forward(self, observations):
        logits, values = super().forward(observations)
        if self.how == "raises":
            raise KeyError("planes")
        if self.how == "in place":
            logits = logits.exp().add_(1)
        return {
            "short": (logits[:, 1:], values),
            "values": (logits, logits),
            "detached": logits.detach(),
            "nan": logits * torch.nan,
        }.get(self.how, logits)
