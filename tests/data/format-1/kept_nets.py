"""The user's class that own-logits-run names."""

from torch import nn


class LogitsOnly(nn.Sequential):
    def __init__(self, observation_space, action_space):
        super().__init__(nn.Conv2d(4, 1, 3, padding=1), nn.Flatten())
