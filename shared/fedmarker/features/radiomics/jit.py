"""How kernels are compiled.

numba's cache notices changes to a kernel's own file only, so no kernel calls one in another file.
Hot loops index with unsigned integers, which spares the test for negative indices.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Arithmetic runs exactly as written."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def simd_kernel(function: Function) -> Function:
    """Sums may be reordered to use SIMD. The order is fixed at compile time, so runs agree.

    Call it from Python only: a calling kernel holds a copy with another order, until it is cached.
    """
    flags = {"reassoc", "contract", "nsz", "nnan", "ninf"}
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=flags)
    return cast(Function, compiler(function))
