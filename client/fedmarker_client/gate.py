"""The gate. Nothing leaves the site but what `release` returns."""

import hashlib
from collections import Counter

from fedmarker.federation.envelope import Reply, Request
from fedmarker.federation.wire import encode
from fedmarker_client import audit
from fedmarker_client.home import SiteHome


def release(home: SiteHome, request: Request | None, reply: Reply) -> bytes:
    """`request` is None when it could not be read. If the log cannot be written, nothing leaves."""
    content = encode(reply)
    audit.record(
        home.audit_log,
        plan=request and request.plan_hash,
        run=request and request.run,
        round=request and request.round,
        tasks=Counter(task.kind for task in request.tasks) if request else {},
        refusal=reply.refusal,
        bytes=len(content),
        sha256=hashlib.sha256(content).hexdigest(),
    )
    return content
