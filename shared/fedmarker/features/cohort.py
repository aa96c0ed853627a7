"""Features for many patients: cached, in parallel, and past any bad case."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fedmarker.console import progress
from fedmarker.errors import CaseError
from fedmarker.features.cache import FeatureCache
from fedmarker.features.extractor import Extractor
from fedmarker.features.radiomic import Radiomics
from fedmarker.features.sets import FeatureSet
from fedmarker.imaging.case import CaseFiles

Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCH = 64


def extract_cohort(
    cases: Sequence[CaseFiles],
    source: Extractor | FeatureSet,
    *,
    cache: Path,
    description: str,
    device: str = "auto",
) -> list[np.ndarray | CaseError]:
    """For each case, its features or crops, or the reason that it has none."""
    extractor = Radiomics(set=source) if isinstance(source, str) else source
    store = FeatureCache(cache, extractor)
    entries = in_parallel(store.entry, cases, description)
    found: dict[int, np.ndarray | CaseError] = {}
    pending: dict[int, Path] = {}
    for index, entry in enumerate(entries):
        if isinstance(entry, CaseError):
            found[index] = entry
        elif (features := store.load(entry)) is not None:
            found[index] = features
        else:
            pending[index] = entry

    if pending:
        extraction = extractor.load(device)

        def compute(index: int) -> Any:
            computed = extraction.compute(extraction.read(cases[index]))
            if not extraction.finish:
                store.store(pending[index], computed)
            return computed

        waiting, size = list(pending), _BATCH if extraction.finish else len(pending)
        for start in range(0, len(waiting), size):
            batch = waiting[start : start + size]
            found.update(zip(batch, in_parallel(compute, batch, description), strict=True))
            if extraction.finish:
                usable = [index for index in batch if not isinstance(found[index], CaseError)]
                arrays = extraction.arrays([found[index] for index in usable])
                for index, array in zip(usable, arrays, strict=True):
                    store.store(pending[index], array)
                    found[index] = array
    return [found[index] for index in range(len(cases))]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], description: str
) -> list[Result | CaseError]:
    """Threads suffice: hashing, decompression and the kernels all release the GIL."""

    def attempt(item: Item) -> Result | CaseError:
        try:
            return work(item)
        except CaseError as error:
            return CaseError(error.code, error.message)  # its traceback would keep the scan alive
        except MemoryError:
            return CaseError(
                "out_of_memory",
                "This case needs more memory than is free. Crop the scan around the ROI, "
                "or run on fewer cores.",
            )

    pool = ThreadPoolExecutor(available_cores())
    try:
        with progress(description, total=len(items)) as advance:
            futures = [pool.submit(attempt, item) for item in items]
            for future in as_completed(futures):
                future.result()
                advance()
        return [future.result() for future in futures]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
