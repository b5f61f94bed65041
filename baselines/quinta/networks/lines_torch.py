"""Quinta's light network. It rates a point by the four lines through it, whatever the board's size.

Points that share a promising row pass each other a message, which shows a threat's follow-up.
Points far from every stone share one logit, which saves most of the work.
"""

import torch
from torch import Tensor, nn

from quintaquark.baselines.layers_torch import Output, pool, rectify, sum_bags
from quintaquark.baselines.quinta.networks.lines import line_inputs
from quintaquark.baselines.quinta.networks.patterns import LINK_KINDS, MESSAGE, MESSAGE_SCALE
from quintaquark.baselines.quinta.networks.patterns_torch import PatternNetwork, checked_planes


class LineNetwork(PatternNetwork):
    def __init__(self, width: int = 32) -> None:
        super().__init__(width)
        self.send = nn.Linear(width, LINK_KINDS * MESSAGE)
        self.receive = nn.Linear(LINK_KINDS * MESSAGE, width, bias=False)
        self.mix = nn.Linear(width, width)
        self.add_heads()

    def forward(self, observation: Tensor) -> Output:
        inputs = line_inputs(checked_planes(observation))
        alone = rectify(self.summed_patterns(inputs.bags))
        # Links go both ways, so they are their own transpose.
        links = self.tensor(inputs.links), self.tensor(inputs.link_offsets)
        heard = sum_bags(rectify(self.send(alone)).view(-1, MESSAGE), links, links)
        heard = heard.view(-1, LINK_KINDS * MESSAGE)
        features = rectify(
            self.mix(alone).addmm_(heard, self.receive.weight.T, alpha=MESSAGE_SCALE)
        )
        offsets = self.tensor(inputs.offsets)
        summary = torch.cat([pool(features, offsets, mode) for mode in ("max", "mean")], 1)
        return self.output(observation, features, inputs.places, summary)
