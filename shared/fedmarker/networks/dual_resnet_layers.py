"""One backbone for the tumour and the whole scan, and the attention that fuses the two."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_KEPT = 8 / 9
"""Of each side. The rest is the room in which augmentation shifts the cube."""
_PYRAMID = (1, 2)
"""The whole scan's map is averaged over grids with this many cells along each side."""


class AsymmetricNonLocal(nn.Module):
    """Each place in the tumour's map attends to a few pooled regions of the scan's."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width // 2)
        self.key = nn.Linear(width, width // 2, bias=False)  # the softmax would cancel a bias
        self.value = nn.Linear(width, width // 2, bias=False)  # and `out` has one for this
        self.out = nn.Linear(width // 2, width)

    def forward(self, tumour: Tensor, scan: Tensor) -> Tensor:
        """From two maps to the tumour's, with its context added."""
        pooled = [functional.adaptive_avg_pool3d(scan, cells).flatten(2) for cells in _PYRAMID]
        regions = torch.cat(pooled, 2).mT
        context = functional.scaled_dot_product_attention(
            self.query(tumour.flatten(2).mT), self.key(regions), self.value(regions)
        )
        added: Tensor = self.out(context).mT.reshape(tumour.shape)
        return tumour + added


class DualPathway(nn.Module):
    """Channel 0 of a view is the tumour's cube, and channel 1 the whole scan."""

    def __init__(self, backbone: nn.Module, width: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.fusion = AsymmetricNonLocal(width)

    def forward(self, views: Tensor) -> Tensor:
        size = views.shape[-1]
        kept = round(size * _KEPT)
        centre = slice((size - kept) // 2, (size + kept) // 2)
        # Two calls: joined along the first axis, a patient's cubes would pass for two patients.
        tumour, scan = map(self.backbone, views[..., centre, centre, centre].chunk(2, 1))
        fused: Tensor = self.fusion(tumour, scan)
        return fused.mean((2, 3, 4))
