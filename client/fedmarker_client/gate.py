"""The gate. Nothing leaves the site but what `release` returns."""

import hashlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fedmarker.errors import LocalError
from fedmarker.federation.envelope import Reply, Request
from fedmarker.federation.sums import pack
from fedmarker.federation.task import Answer, Sums
from fedmarker.federation.wire import MAX_MESSAGE_BYTES, encode
from fedmarker.privacy.masks import Masker
from fedmarker_client import audit
from fedmarker_client.home import SiteHome


def seal(
    sums: Sequence[Sums], answers: Sequence[Answer], masker: Masker | None, context: bytes
) -> bytes:
    """A round's reply, with its sums masked unless the approved plan says otherwise."""
    packed = pack(sums) if sums else None
    if packed and not np.isfinite(packed.float64).all():
        raise LocalError("non_finite", "A sum is not finite. Check the table for extreme values.")
    if packed and masker:
        packed = masker.mask(packed, context)
    content = encode(Reply(sums=packed, answers=tuple(answers)))
    if len(content) > MAX_MESSAGE_BYTES:
        raise LocalError("too_large", "The reply would be over the limit of 1 GiB.")
    return content


def release(home: SiteHome, request: Request | None, content: bytes, *, event: str) -> bytes:
    """`request` is None when it could not be read. If the log cannot be written, nothing leaves."""
    audit.record(
        home,
        event=event,
        plan=request and request.plan_hash,
        run=request and request.run,
        round=request and request.round,
        tasks=Counter(task.kind for task in request.tasks) if request else {},
        bytes=len(content),
        sha256=hashlib.sha256(content).hexdigest(),
    )
    return content
