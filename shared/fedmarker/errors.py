"""Errors that a user can fix. The command prints them without a traceback."""


class FedmarkerError(Exception):
    """Its message names the cause and the fix."""


class LocalError(FedmarkerError):
    """A fault in a site's data or set-up.

    The message may name patients and paths, so it stays at the site. Only `code` may leave: a
    fixed snake_case word that holds nothing from the data.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class CaseError(LocalError):
    """One patient's scan or mask cannot be used. The patient is excluded and the others go on."""
