"""What a study file's `network:` names. torch loads only when one is built."""

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from fedmarker.options import Options

if TYPE_CHECKING:
    from fedmarker.networks.network import Network


class InputShape(NamedTuple):
    channels: int
    size: int
    dims: int


class Architecture(Options):
    pretrained: str | None = None

    @abstractmethod
    def check(self, shape: InputShape) -> None:
        """Raises ValueError, with the fix, if it cannot take this input."""

    @abstractmethod
    def build(self, shape: InputShape) -> "Network":
        """With random weights. It reads no file, so it works at any site."""

    def require_weights(self) -> None:
        """At the coordinator, before the offer: raises if the `pretrained` files are not here."""

    @abstractmethod
    def load_pretrained(self, network: "Network", shape: InputShape) -> None:
        """At the coordinator, before the first round. Does nothing without `pretrained`."""

    @abstractmethod
    def describe(self) -> str: ...
