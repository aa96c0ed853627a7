"""The shape of every network: a trunk that gives an embedding, and a head that gives logits."""

from torch import Tensor, nn


class Network(nn.Module):
    """No layer may mix the samples of a batch or keep running statistics."""

    def __init__(self, trunk: nn.Module, head: nn.Module, embedding_width: int) -> None:
        super().__init__()
        self.trunk = trunk
        self.head = head
        self.embedding_width = embedding_width

    def forward(self, views: Tensor) -> Tensor:
        logits: Tensor = self.head(self.trunk(views))
        return logits.squeeze(-1)
