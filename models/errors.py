"""The error that people see as one line, without a traceback."""


class UnbraidError(Exception):
    """Something that the user can mend. The message names the cause and says what to do."""


class TransientError(UnbraidError):
    """A server is down, busy or limits the rate, so the same request may work later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """How many seconds the server asked the caller to wait, or 0."""
