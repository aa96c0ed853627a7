"""The frames that a site keeps between rounds, within a budget of memory."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable

from fedmarker.methods.view import Frame

BUDGET_BYTES = 2**30
LARGE_BYTES = 2**24
"""Of larger frames, each fit keeps about one. With more, the folds push out each other's."""
_USES_TO_KEEP = 3


class FrameCache:
    """The frame that was used longest ago goes first."""

    def __init__(self) -> None:
        self._frames: OrderedDict[Hashable, Frame] = OrderedDict()
        self._bytes = 0
        self._uses: Counter[Hashable] = Counter()

    def get(
        self,
        key: Hashable,
        compute: Callable[[], Frame],
        *,
        follows: Hashable = None,
        cheap: bool = False,
    ) -> Frame:
        """A large frame takes the place of the one that it `follows`, unless that is far larger.

        If it is `cheap` to compute, it is kept only once several rounds have used it.
        """
        if key in self._frames:
            self._frames.move_to_end(key)
            return self._frames[key]
        frame = compute()
        if (size := _size(frame)) > LARGE_BYTES:
            self._uses[key] += 1
            if cheap and self._uses[key] < _USES_TO_KEEP:
                return frame
            if follows in self._frames and _size(self._frames[follows]) <= 2 * size:
                self._drop(follows)
        while self._bytes > BUDGET_BYTES:
            self._drop(next(iter(self._frames)))
        self._frames[key] = frame
        self._bytes += size
        return frame

    def _drop(self, key: Hashable) -> None:
        self._bytes -= _size(self._frames.pop(key))


def _size(frame: Frame) -> int:
    return frame.values.nbytes + frame.batches.nbytes + 2000
