"""A study's network: its architecture, with table branches and a logit for each outcome."""

import torch
from torch import Tensor, nn

from fedmarker.networks.blueprint import Blueprint
from fedmarker.networks.network import Network
from fedmarker.networks.outcomes import Outcomes

PROJECTION = 512


class JointTrunk(nn.Module):
    """It takes a row for each view: the voxels, and then the patient's table values."""

    def __init__(self, network: Network, blueprint: Blueprint) -> None:
        super().__init__()
        channels, size, dims = blueprint.shape
        self.view_shape = (channels, *[size] * dims)
        self.widths = [channels * size**dims, *blueprint.branches]
        self.image = network.trunk
        widths = (network.embedding_width, *blueprint.branches)
        self.projections = nn.ModuleList(nn.Linear(width, PROJECTION) for width in widths)

    def forward(self, rows: Tensor) -> Tensor:
        voxels, *tables = torch.split(rows, self.widths, dim=1)
        modalities = (self.image(voxels.reshape(-1, *self.view_shape)), *tables)
        pairs = zip(self.projections, modalities, strict=True)
        return torch.cat([project(values) for project, values in pairs], dim=1).relu()


def extended(network: Network, blueprint: Blueprint) -> Network:
    logits = sum(Outcomes(blueprint.classes).logits)
    if blueprint.branches:
        width = PROJECTION * (1 + len(blueprint.branches))
        return Network(JointTrunk(network, blueprint), nn.Linear(width, logits), width)
    *_, last = (layer for layer in network.head.modules() if isinstance(layer, nn.Linear))
    last.out_features = logits
    for parameter in last.parameters():  # each logit starts as the architecture's own would
        parameter.data = parameter.data.repeat_interleave(logits, dim=0)
    return network
