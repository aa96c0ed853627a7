"""A round's sums as three flat buffers, which are masked, sent and added up whole."""

from collections.abc import Sequence
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt

from fedmarker.federation.task import Sums
from fedmarker.federation.wire import Array, MalformedError, Message
from fedmarker.privacy import fixed_point

Number = Literal["float64", "int64", "int32"]
_NUMBERS: tuple[Number, ...] = ("float64", "int64", "int32")
_NAMES = {np.dtype(number): number for number in _NUMBERS}
Shapes = tuple[tuple[tuple[Number, tuple[NonNegativeInt, ...]], ...], ...]


class PackedSums(Message):
    shapes: Shapes
    """Of each array of each task."""
    float64: Array
    """When masked, in fixed point."""
    int64: Array
    """It ends in a zero, whose total shows that the masks have cancelled."""
    int32: Array
    masked: bool = False


def pack(sums: Sequence[Sums]) -> PackedSums:
    flat: dict[str, list[NDArray[Any]]] = {number: [] for number in _NUMBERS}
    for arrays in sums:
        for array in arrays:
            flat[_NAMES[array.dtype]].append(array.ravel())
    flat["int64"].append(np.zeros(1, np.int64))
    shapes = [[(_NAMES[array.dtype], array.shape) for array in arrays] for arrays in sums]
    buffers = {
        number: parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, number), *parts])
        for number, parts in flat.items()
    }
    return PackedSums.model_validate({"shapes": shapes, **buffers})


def total(parts: Sequence[PackedSums]) -> list[Sums]:
    """Each task's arrays, added over sites."""
    first = parts[0]
    if not all(part.shapes == first.shapes and _is_whole(part, first.masked) for part in parts):
        raise MalformedError("The sites' sums differ in form. Check that all run one version.")
    buffers = {}
    for number in _NUMBERS:
        buffers[number] = getattr(first, number).copy()
        for part in parts[1:]:
            buffers[number] += getattr(part, number)
    if buffers["int64"][-1]:
        raise MalformedError(
            "The sites' masks did not cancel. Have each steward approve the plan again."
        )
    if first.masked:
        buffers["float64"] = fixed_point.decode(buffers["float64"])

    taken = dict.fromkeys(_NUMBERS, 0)

    def take(number: Number, shape: tuple[int, ...]) -> NDArray[Any]:
        start = taken[number]
        taken[number] += prod(shape)
        array: NDArray[Any] = buffers[number][start : taken[number]]
        return array.reshape(shape)

    return [tuple(take(*entry) for entry in arrays) for arrays in first.shapes]


def _is_whole(part: PackedSums, masked: bool) -> bool:
    sizes = {number: int(number == "int64") for number in _NUMBERS}
    for arrays in part.shapes:
        for number, shape in arrays:
            sizes[number] += prod(shape)
    expected: dict[str, tuple[str, tuple[int, ...]]] = {n: (n, (sizes[n],)) for n in _NUMBERS}
    if masked:
        expected["float64"] = ("int64", (fixed_point.LIMBS, sizes["float64"]))
    found = {n: (getattr(part, n).dtype.name, getattr(part, n).shape) for n in _NUMBERS}
    return part.masked == masked and found == expected
