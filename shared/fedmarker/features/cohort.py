"""Features for many patients: cached, in parallel, and past any bad case."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import TypeVar

import numpy as np

from fedmarker.console import progress
from fedmarker.errors import CaseError
from fedmarker.features.cache import FeatureCache
from fedmarker.features.sources import Source, load_extractor
from fedmarker.imaging.case import CaseFiles

Item = TypeVar("Item")
Result = TypeVar("Result")


def extract_cohort(
    cases: Sequence[CaseFiles], source: Source, *, cache: Path, description: str
) -> list[np.ndarray | CaseError]:
    """For each case, its features or crops, or the reason that it has none."""
    store = FeatureCache(cache, source)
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
        from fedmarker.imaging.reading import read_case

        extract = load_extractor(source)

        def compute(index: int) -> np.ndarray:
            features = extract(read_case(cases[index]))
            store.store(pending[index], features)
            return features

        found.update(zip(pending, in_parallel(compute, list(pending), description), strict=True))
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
