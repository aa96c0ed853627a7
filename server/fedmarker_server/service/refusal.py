"""Why the gateway turns a call away."""

from http import HTTPStatus

from fedmarker.enrolment import Refusal

# Never 403 or 410: from the SuperLink, those tell an agent that a request was withdrawn.
_STATUSES: dict[Refusal, HTTPStatus] = {
    "not_served": HTTPStatus.NOT_FOUND,
    "oversized": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "malformed": HTTPStatus.BAD_REQUEST,
    "replaced": HTTPStatus.CONFLICT,
    "reconnect": HTTPStatus.CONFLICT,
    "starting": HTTPStatus.SERVICE_UNAVAILABLE,
}


class RefusedError(Exception):
    def __init__(self, code: Refusal) -> None:
        super().__init__(code)
        self.code = code
        self.status = _STATUSES.get(code, HTTPStatus.UNAUTHORIZED)
