"""What carries a round's bytes to the sites and back."""

from collections.abc import Mapping
from typing import Protocol


class Transport(Protocol):
    def exchange(self, requests: Mapping[str, bytes]) -> dict[str, bytes]:
        """Send each named site its request and return every reply.

        A site is never left out: one that cannot answer raises a `FedmarkerError` that names it.
        """
        ...
